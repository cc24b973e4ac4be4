check_PROGRAMS += tests/live/perf_watch
TESTS += tests/live/perf_watch
