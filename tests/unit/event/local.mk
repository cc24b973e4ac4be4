UNIT_TESTS += tests/unit/event/merge
