UNIT_TESTS += tests/unit/cli/settings
