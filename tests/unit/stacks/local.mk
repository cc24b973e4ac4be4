UNIT_TESTS += tests/unit/stacks/interner
LIVE_UNIT_TESTS += tests/unit/stacks/choice_of_stacks
