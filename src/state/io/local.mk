libtracetop_a_SOURCES += \
	src/state/io/block_requests.c src/state/io/block_requests.h \
	src/state/io/disk_stats.c src/state/io/disk_stats.h \
	src/state/io/disk_tracker.c src/state/io/disk_tracker.h \
	src/state/io/disk_usage.c src/state/io/disk_usage.h \
	src/state/io/error_tracker.c src/state/io/error_tracker.h \
	src/state/io/file_io.c src/state/io/file_io.h \
	src/state/io/sleep_reason.c src/state/io/sleep_reason.h \
	src/state/io/syscall_tracker.c src/state/io/syscall_tracker.h
