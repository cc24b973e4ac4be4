UNIT_TESTS += tests/unit/base/base
UNIT_TESTS += tests/unit/base/text
UNIT_TESTS += tests/unit/base/time_spec
