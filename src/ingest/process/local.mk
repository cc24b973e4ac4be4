libtracetop_a_SOURCES += \
	src/ingest/process/process_source.c
