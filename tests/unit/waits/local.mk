UNIT_TESTS += tests/unit/waits/chains
tests_unit_waits_chains_SOURCES = tests/unit/waits/chains.c \
	tests/unit/waits/wait_script.c tests/unit/waits/wait_script.h
tests_unit_waits_chains_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/waits/findings
tests_unit_waits_findings_SOURCES = tests/unit/waits/findings.c \
	tests/unit/waits/wait_script.c tests/unit/waits/wait_script.h
tests_unit_waits_findings_LDADD = $(SCRIPT_LDADD)
