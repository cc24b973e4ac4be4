UNIT_TESTS += tests/unit/stacks/interner tests/unit/stacks/kernel_versions
LIVE_UNIT_TESTS += tests/unit/stacks/choice_of_stacks
