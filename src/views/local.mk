libtracetop_a_SOURCES += \
	src/base/text.c src/base/text.h \
	src/views/views.h \
	src/views/arrange.c src/views/rows.c \
	src/views/builder.c src/views/builder.h \
	src/views/cell.c src/views/cell.h \
	src/views/column.c src/views/column.h \
	src/views/format.c src/views/format.h \
	src/views/format_csv.c src/views/format_json.c src/views/format_prometheus.c \
	src/views/format_text.c \
	src/views/metrics.c src/views/metrics.h \
	src/views/output.c src/views/output.h src/views/report.c \
	src/views/scope.c src/views/scope.h \
	src/views/table.c src/views/table.h \
	src/views/trend.c src/views/trend.h \
	src/views/tables/cgroup_name.c src/views/tables/cgroup_name.h \
	src/views/tables/groups.c src/views/tables/groups.h \
	src/views/tables/apps.c src/views/tables/cpus.c src/views/tables/disks.c \
	src/views/tables/figures.c src/views/tables/files.c src/views/tables/stalls.c \
	src/views/tables/syscalls.c src/views/tables/threads.c src/views/tables/waits.c

check_PROGRAMS += tests/unit/text tests/unit/tables tests/unit/formats bench/rows
tests_unit_tables_SOURCES = tests/unit/tables.c tests/unit/sample.c tests/unit/sample.h
tests_unit_tables_LDADD = $(SCRIPT_LDADD)
tests_unit_formats_SOURCES = tests/unit/formats.c tests/unit/sample.c tests/unit/sample.h
bench_rows_LDADD = $(SCRIPT_LDADD)
TESTS += tests/unit/text tests/unit/tables tests/unit/formats \
	tests/live/reports.py tests/live/prometheus.py
EXTRA_DIST += tests/live/reports.py tests/live/prometheus.py docs/reports.md \
	dist/tracetop-prometheus.service.in

# systemd looks under lib, whatever libdir is.
unitdir = $(prefix)/lib/systemd/system
unit_DATA = dist/tracetop-prometheus.service
CLEANFILES += $(unit_DATA)

dist/tracetop-prometheus.service: dist/tracetop-prometheus.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) dist && sed 's|[@]bindir@|$(bindir)|' $(srcdir)/$@.in >$@
