UNIT_TESTS += tests/unit/trace/fd_tracker tests/unit/trace/readahead \
	tests/unit/trace/recording_rules
