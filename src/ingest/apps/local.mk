include src/counter/local.mk

libtracetop_a_SOURCES += \
	src/ingest/apps/counter_finder.c src/ingest/apps/counter_finder.h \
	src/ingest/apps/counter_reader.c src/ingest/apps/counter_reader.h \
	src/ingest/apps/counter_scan.c src/ingest/apps/counter_scan.h \
	src/ingest/apps/counter_source.c \
	src/ingest/apps/worker.c src/ingest/apps/worker.h

check_PROGRAMS += tests/workloads/counter_app
tests_workloads_counter_app_LDADD = libtracetop-counter.la
tests_workloads_counter_app_LDFLAGS = -no-install

if WITH_LTTNG
check_PROGRAMS += tests/workloads/ust_app
tests_workloads_ust_app_SOURCES = tests/workloads/ust_app.c tests/workloads/ust_events.c \
	tests/workloads/ust_events.h
tests_workloads_ust_app_LDADD = $(LTTNG_UST_LIBS)
endif
