libtracetop_a_SOURCES += \
	src/state/locks/contention_tracker.c src/state/locks/contention_tracker.h
