UNIT_TESTS += tests/unit/perf/perf_fds
UNIT_TESTS += tests/unit/perf/perf_parsers
UNIT_TESTS += tests/unit/perf/perf_ring

include tests/live/local.mk
