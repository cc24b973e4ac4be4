libtracetop_a_SOURCES += \
	src/state/model/selection.c \
	src/state/model/stat_table.h \
	src/state/model/thread_stats.c src/state/model/thread_stats.h \
	src/state/model/threads.c
