UNIT_TESTS += tests/unit/process/command_lines
UNIT_TESTS += tests/unit/process/task_handles
