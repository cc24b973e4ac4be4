UNIT_TESTS += tests/unit/state/app_events
tests_unit_state_app_events_SOURCES = tests/unit/state/app_events.c \
	tests/unit/state/app_script.c tests/unit/state/app_script.h
tests_unit_state_app_events_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/app_spans
tests_unit_state_app_spans_SOURCES = tests/unit/state/app_spans.c \
	tests/unit/state/app_script.c tests/unit/state/app_script.h
tests_unit_state_app_spans_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/batches
tests_unit_state_batches_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/blame
tests_unit_state_blame_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/thread_time
tests_unit_state_thread_time_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/io
tests_unit_state_io_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/properties
tests_unit_state_properties_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/attribution
tests_unit_state_attribution_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/culprits
tests_unit_state_culprits_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/state/base_tier
tests_unit_state_base_tier_LDADD = $(SCRIPT_LDADD)
