UNIT_TESTS += tests/unit/locks/contention tests/unit/locks/remote_memory
tests_unit_locks_contention_LDADD = $(SCRIPT_LDADD)
