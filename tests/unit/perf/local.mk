UNIT_TESTS += tests/unit/perf/perf_fds
UNIT_TESTS += tests/unit/perf/perf_parsers
UNIT_TESTS += tests/unit/perf/perf_ring
LIVE_UNIT_TESTS += tests/live/perf_watch
