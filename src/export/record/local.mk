libtracetop_a_SOURCES += \
	src/export/record/compressor.c src/export/record/compressor.h \
	src/export/record/encoder.c src/export/record/encoder.h \
	src/export/record/flight_buffer.c src/export/record/flight_buffer.h \
	src/export/record/flight_chunk.c src/export/record/flight_chunk.h \
	src/export/record/lttng_compat_fields.c src/export/record/lttng_compat_fields.h \
	src/export/record/record_job.c src/export/record/record_job.h \
	src/export/record/recorder.c src/export/record/recorder.h \
	src/export/record/statedump.c src/export/record/statedump.h \
	src/export/record/statedump_apps.c src/export/record/statedump_apps.h \
	src/export/record/statedump_emit.c src/export/record/statedump_internal.h \
	src/export/record/statedump_stacks.c src/export/record/statedump_stacks.h \
	src/export/record/store.c src/export/record/store.h
