UNIT_TESTS += tests/unit/profile/stack_times
tests_unit_profile_stack_times_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/profile/code_findings
tests_unit_profile_code_findings_LDADD = $(SCRIPT_LDADD)
check_PROGRAMS += tests/unit/profile/write_recording
tests_unit_profile_write_recording_LDADD = $(SCRIPT_LDADD)
