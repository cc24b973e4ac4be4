UNIT_TESTS += tests/unit/event/streams
