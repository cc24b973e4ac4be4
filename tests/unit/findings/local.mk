UNIT_TESTS += tests/unit/findings/wording
tests_unit_findings_wording_LDADD = $(SCRIPT_LDADD)
