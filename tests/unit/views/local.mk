UNIT_TESTS += tests/unit/views/formats
tests_unit_views_formats_SOURCES = tests/unit/views/formats.c \
	tests/unit/views/sample.c tests/unit/views/sample.h
UNIT_TESTS += tests/unit/views/tables
tests_unit_views_tables_SOURCES = tests/unit/views/tables.c \
	tests/unit/views/sample.c tests/unit/views/sample.h
tests_unit_views_tables_LDADD = $(SCRIPT_LDADD)
UNIT_TESTS += tests/unit/views/keys
UNIT_TESTS += tests/unit/views/percentiles
UNIT_TESTS += tests/unit/views/stored
tests_unit_views_stored_SOURCES = tests/unit/views/stored.c \
	tests/unit/views/sample.c tests/unit/views/sample.h
