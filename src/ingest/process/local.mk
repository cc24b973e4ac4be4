libtracetop_a_SOURCES += \
	src/ingest/process/command_line.c src/ingest/process/command_line.h \
	src/ingest/process/machine_reader.c src/ingest/process/machine_reader.h \
	src/ingest/process/proc_status.c src/ingest/process/proc_status.h \
	src/ingest/process/process_source.c
