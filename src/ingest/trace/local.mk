libtracetop_a_SOURCES += \
	src/ingest/trace/batch.c src/ingest/trace/batch.h \
	src/ingest/trace/fd_tracker.c src/ingest/trace/fd_tracker.h \
	src/ingest/trace/file_reader.c \
	src/ingest/trace/find.c src/ingest/trace/find.h \
	src/ingest/trace/readahead.c src/ingest/trace/readahead.h \
	src/ingest/trace/reader.h \
	src/ingest/trace/recording_finder.c src/ingest/trace/recording_finder.h \
	src/ingest/trace/relay_source.c \
	src/ingest/trace/replay_source.c \
	src/ingest/trace/rules.h \
	src/ingest/trace/rules_contexts.c \
	src/ingest/trace/rules_devices.c \
	src/ingest/trace/rules_fds.c \
	src/ingest/trace/rules_sched.c \
	src/ingest/trace/rules_statedump.c \
	src/ingest/trace/rules_syscalls.c \
	src/ingest/trace/stream_cursor.c src/ingest/trace/stream_cursor.h \
	src/ingest/trace/stream_reader.c src/ingest/trace/stream_reader.h \
	src/ingest/trace/trace_source.c \
	src/ingest/trace/translate.c src/ingest/trace/translate.h

if WITH_BABELTRACE
libtracetop_a_SOURCES += \
	src/ingest/trace/babeltrace.c \
	src/ingest/trace/graph.c src/ingest/trace/graph.h \
	src/ingest/trace/mirror.c src/ingest/trace/mirror.h
endif
