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

check_PROGRAMS += tests/workloads/counter_app
tests_workloads_counter_app_LDADD = libtracetop-counter.la
tests_workloads_counter_app_LDFLAGS = -no-install

if WITH_LTTNG
libtracetop_a_SOURCES += \
	src/ingest/apps/ust_control.c src/ingest/apps/ust_control.h \
	src/ingest/apps/ust_daemon.c src/ingest/apps/ust_daemon.h \
	src/ingest/apps/ust_rings.c src/ingest/apps/ust_rings.h \
	src/ingest/apps/ust_session.c src/ingest/apps/ust_session.h

check_PROGRAMS += tests/workloads/ust_app
tests_workloads_ust_app_SOURCES = tests/workloads/ust_app.c tests/workloads/ust_events.c \
	tests/workloads/ust_events.h
tests_workloads_ust_app_LDADD = $(LTTNG_UST_LIBS)
endif
