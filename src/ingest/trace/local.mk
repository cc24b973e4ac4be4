libtracetop_a_SOURCES += \
	src/ingest/trace/compressed_file.c src/ingest/trace/compressed_file.h \
	src/ingest/trace/fd_tracker.c src/ingest/trace/fd_tracker.h \
	src/ingest/trace/file_reader.c \
	src/ingest/trace/packet_reader.c src/ingest/trace/packet_reader.h \
	src/ingest/trace/readahead.c src/ingest/trace/readahead.h \
	src/ingest/trace/recording_finder.c src/ingest/trace/recording_finder.h \
	src/ingest/trace/recording_rules.c src/ingest/trace/recording_rules.h \
	src/ingest/trace/recording_stream.c src/ingest/trace/recording_stream.h \
	src/ingest/trace/relay_source.c \
	src/ingest/trace/replay_gaps.c src/ingest/trace/replay_internal.h \
	src/ingest/trace/replay_source.c src/ingest/trace/replay_source.h \
	src/ingest/trace/rules_contexts.c \
	src/ingest/trace/rules_devices.c \
	src/ingest/trace/rules_fds.c \
	src/ingest/trace/rules_sched.c \
	src/ingest/trace/rules_statedump.c \
	src/ingest/trace/rules_syscalls.c \
	src/ingest/trace/stream_cursor.c src/ingest/trace/stream_cursor.h \
	src/ingest/trace/trace_batch.h \
	src/ingest/trace/trace_coverage.c src/ingest/trace/trace_coverage.h \
	src/ingest/trace/trace_finder.c src/ingest/trace/trace_finder.h \
	src/ingest/trace/trace_reader.h \
	src/ingest/trace/trace_source.c \
	src/ingest/trace/translator.c src/ingest/trace/translator.h \
	src/ingest/trace/translator_internal.h

if WITH_BABELTRACE
libtracetop_a_SOURCES += \
	src/ingest/trace/babeltrace_channel.c src/ingest/trace/babeltrace_channel.h \
	src/ingest/trace/babeltrace_child.c \
	src/ingest/trace/babeltrace_classes.c src/ingest/trace/babeltrace_classes.h \
	src/ingest/trace/babeltrace_graph.c src/ingest/trace/babeltrace_graph.h \
	src/ingest/trace/babeltrace_mirror.c src/ingest/trace/babeltrace_mirror.h \
	src/ingest/trace/babeltrace_reader.c
endif
