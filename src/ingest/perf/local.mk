libtracetop_a_SOURCES += \
	src/ingest/perf/time_namespace.c src/ingest/perf/time_namespace.h \
	src/ingest/perf/perf_syscalls.c src/ingest/perf/perf_syscalls.h \
	src/ingest/perf/pmu_events.c src/ingest/perf/pmu_events.h \
	src/ingest/perf/perf_decode_devices.c \
	src/ingest/perf/perf_decode_syscalls.c \
	src/ingest/perf/perf_decoder.c src/ingest/perf/perf_decoder.h \
	src/ingest/perf/perf_files.c src/ingest/perf/perf_files.h \
	src/ingest/perf/proc_listing.c src/ingest/perf/proc_listing.h \
	src/ingest/perf/mounts.c src/ingest/perf/mounts.h \
	src/ingest/perf/tracepoint_payload.c src/ingest/perf/tracepoint_payload.h \
	src/ingest/perf/perf_source.c \
	src/ingest/perf/pmu_source.c \
	src/ingest/perf/perf_id_scan.c \
	src/ingest/perf/perf_open.c src/ingest/perf/perf_open.h \
	src/ingest/perf/perf_probes.c src/ingest/perf/perf_probes.h \
	src/ingest/perf/procfs.c src/ingest/perf/procfs.h \
	src/ingest/perf/perf_ring.c src/ingest/perf/perf_ring.h \
	src/ingest/perf/perf_rings.c src/ingest/perf/perf_rings.h \
	src/ingest/perf/perf_threads.c src/ingest/perf/perf_threads.h \
	src/ingest/perf/side_band.c src/ingest/perf/side_band.h \
	src/ingest/perf/tracefs.c src/ingest/perf/tracefs.h \
	src/ingest/perf/tracepoint_source.c
