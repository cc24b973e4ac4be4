UNIT_TESTS += tests/unit/perf/perf_fds
UNIT_TESTS += tests/unit/perf/perf_parsers
UNIT_TESTS += tests/unit/perf/perf_ring
UNIT_TESTS += tests/unit/perf/perf_watch
