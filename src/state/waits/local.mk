libtracetop_a_SOURCES += \
	src/state/waits/wait_tracker.c src/state/waits/wait_tracker.h
