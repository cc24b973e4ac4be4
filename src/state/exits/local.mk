libtracetop_a_SOURCES += \
	src/state/exits/exit_list.c src/state/exits/exit_list.h \
	src/state/exits/exit_tracker.c src/state/exits/exit_tracker.h \
	src/state/exits/restarts.c src/state/exits/restarts.h
