libtracetop_a_SOURCES += \
	src/state/snapshot/end_interval.c src/state/snapshot/end_interval.h \
	src/state/snapshot/exited_threads.c src/state/snapshot/exited_threads.h \
	src/state/snapshot/snapshot_builder.c src/state/snapshot/snapshot_builder.h \
	src/state/snapshot/totals.c src/state/snapshot/totals.h
