libtracetop_a_SOURCES += \
	src/state/snapshot/app_report.h \
	src/state/snapshot/end_interval.c \
	src/state/snapshot/exited_threads.c src/state/snapshot/exited_threads.h \
	src/state/snapshot/idle_threads.c src/state/snapshot/idle_threads.h \
	src/state/snapshot/snapshot.c src/state/snapshot/snapshot.h \
	src/state/snapshot/thread_record.c src/state/snapshot/thread_record.h \
	src/state/snapshot/totals.c src/state/snapshot/totals.h
