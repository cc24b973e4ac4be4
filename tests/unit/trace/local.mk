UNIT_TESTS += tests/unit/trace/fd_tracker tests/unit/trace/readahead
