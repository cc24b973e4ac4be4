UNIT_TESTS += tests/unit/cli/settings
UNIT_TESTS += tests/unit/cli/options
