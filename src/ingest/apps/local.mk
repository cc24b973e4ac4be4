include src/counter/local.mk

libtracetop_a_SOURCES += \
	src/ingest/apps/counter_finder.c src/ingest/apps/counter_finder.h \
	src/ingest/apps/counter_reader.c src/ingest/apps/counter_reader.h \
	src/ingest/apps/counter_scan.c src/ingest/apps/counter_scan.h \
	src/ingest/apps/counter_source.c \
	src/ingest/apps/mapping.c src/ingest/apps/mapping.h \
	src/ingest/apps/ust_catalog.c src/ingest/apps/ust_catalog.h \
	src/ingest/apps/ust_ring.c src/ingest/apps/ust_ring.h \
	src/ingest/apps/ust_stream.c src/ingest/apps/ust_stream.h \
	src/ingest/apps/ust_source.c \
	src/ingest/apps/worker.c src/ingest/apps/worker.h

if WITH_LTTNG
libtracetop_a_SOURCES += \
	src/ingest/apps/ust_control.c src/ingest/apps/ust_control.h \
	src/ingest/apps/ust_daemon.c src/ingest/apps/ust_daemon.h \
	src/ingest/apps/ust_rings.c src/ingest/apps/ust_rings.h \
	src/ingest/apps/ust_session.c src/ingest/apps/ust_session.h

check_PROGRAMS += tests/workloads/ust_app tests/workloads/ust_chooser
tests_workloads_ust_app_SOURCES = tests/workloads/ust_app.c tests/workloads/ust_events.c \
	tests/workloads/ust_events.h
tests_workloads_ust_app_LDADD = $(LTTNG_UST_LIBS)

check_PROGRAMS += tests/unit/ust_daemon
TESTS += tests/unit/ust_daemon
endif

check_PROGRAMS += tests/workloads/counter_app tests/workloads/counter_app_portable \
	tests/workloads/counter_loader tests/workloads/counter_mixed tests/unit/ust_ring
tests_workloads_counter_app_LDADD = libtracetop-counter.la
tests_workloads_counter_app_LDFLAGS = -no-install
# The increment of machines other than x86-64.
tests_workloads_counter_app_portable_SOURCES = tests/workloads/counter_app.c
tests_workloads_counter_app_portable_CPPFLAGS = $(AM_CPPFLAGS) -DTRACETOP_COUNTER_PORTABLE
tests_workloads_counter_app_portable_LDADD = libtracetop-counter.la
tests_workloads_counter_app_portable_LDFLAGS = -no-install
tests_workloads_counter_loader_LDADD = -ldl
tests_workloads_counter_mixed_SOURCES = tests/workloads/counter_mixed.cc \
	tests/workloads/counter_plugin.c
tests_workloads_counter_mixed_CPPFLAGS = $(AM_CPPFLAGS)
tests_workloads_counter_mixed_LDADD = libtracetop-counter.la
tests_workloads_counter_mixed_LDFLAGS = -no-install
tests_unit_ust_ring_SOURCES = tests/unit/ust_ring.c tests/unit/fake_ring.h

check_LTLIBRARIES += tests/workloads/counter_plugin.la
tests_workloads_counter_plugin_la_LIBADD = libtracetop-counter.la
tests_workloads_counter_plugin_la_LDFLAGS = -module -avoid-version -rpath /nowhere

apps_tests = tests/live/counters.py tests/live/counter_pages.py tests/live/ust.py
TESTS += tests/unit/ust_ring $(apps_tests)
EXTRA_DIST += $(apps_tests) tests/lib/apps.py bench/ust-rate docs/applications.md \
	tests/fuzz/counter_page.c tests/fuzz/seeds/counter_page \
	tests/fuzz/ust_ring.c tests/fuzz/seeds/ust_ring
