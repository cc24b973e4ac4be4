libtracetop_a_SOURCES += \
	src/history/log_file.c src/history/log_file.h \
	src/history/log_findings.c src/history/log_findings.h \
	src/history/log_reader.c src/history/log_reader.h \
	src/history/log_selection.c src/history/log_selection.h \
	src/history/log_writer.c src/history/log_writer.h \
	src/history/message_reader.c src/history/message_reader.h \
	src/history/message_writer.c src/history/message_writer.h \
	src/history/packed_history.c src/history/packed_history.h \
	src/history/snapshot_block.c src/history/snapshot_block.h \
	src/history/snapshot_sum.c src/history/snapshot_sum.h \
	src/history/stored_apps.c \
	src/history/stored_interval.h \
	src/history/stored_reports.c \
	src/history/stored_snapshot.c \
	src/history/stored_stalls.c \
	src/history/stored_threads.c \
	src/history/stored_type.h \
	src/history/stored_types.h \
	src/history/sum_apps.c \
	src/history/sum_parts.h \
	src/history/sum_reports.c \
	src/history/sum_threads.c \
	src/history/thinning.c src/history/thinning.h \
	src/history/wire.h
