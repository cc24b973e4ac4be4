UNIT_TESTS += tests/unit/failures/exits tests/unit/failures/memory
tests_unit_failures_exits_LDADD = $(SCRIPT_LDADD)
tests_unit_failures_memory_LDADD = $(SCRIPT_LDADD)
