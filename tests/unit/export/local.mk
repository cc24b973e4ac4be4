UNIT_TESTS += tests/unit/export/record_fixture
tests_unit_export_record_fixture_SOURCES = tests/unit/export/record_fixture.c \
	tests/unit/export/session.c tests/unit/export/session.h
UNIT_TESTS += tests/unit/export/record_format
tests_unit_export_record_format_SOURCES = tests/unit/export/record_format.c \
	tests/unit/export/session.c tests/unit/export/session.h
UNIT_TESTS += tests/unit/export/recorder
tests_unit_export_recorder_SOURCES = tests/unit/export/recorder.c \
	tests/unit/export/session.c tests/unit/export/session.h
tests_unit_export_recorder_LDADD = $(SCRIPT_LDADD)
