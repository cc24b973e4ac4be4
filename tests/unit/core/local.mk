UNIT_TESTS += tests/unit/core/flow
tests_unit_core_flow_LDADD = $(SCRIPT_LDADD)
