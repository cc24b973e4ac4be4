libtracetop_a_SOURCES += \
	src/ingest/perf/backlog.c src/ingest/perf/backlog.h \
	src/ingest/perf/calls.c src/ingest/perf/calls.h \
	src/ingest/perf/counter_names.c src/ingest/perf/counter_names.h \
	src/ingest/perf/decode_devices.c \
	src/ingest/perf/decode_syscalls.c \
	src/ingest/perf/decoder.c src/ingest/perf/decoder.h \
	src/ingest/perf/fds.c src/ingest/perf/fds.h \
	src/ingest/perf/listing.c src/ingest/perf/listing.h \
	src/ingest/perf/mounts.c src/ingest/perf/mounts.h \
	src/ingest/perf/payload.c src/ingest/perf/payload.h \
	src/ingest/perf/perf_source.c \
	src/ingest/perf/pmu_source.c \
	src/ingest/perf/probes.c src/ingest/perf/probes.h \
	src/ingest/perf/procfs.c src/ingest/perf/procfs.h \
	src/ingest/perf/ring.c src/ingest/perf/ring.h \
	src/ingest/perf/rings.c src/ingest/perf/rings.h \
	src/ingest/perf/tasks.c src/ingest/perf/tasks.h \
	src/ingest/perf/tracefs.c src/ingest/perf/tracefs.h \
	src/ingest/perf/tracepoint_source.c
