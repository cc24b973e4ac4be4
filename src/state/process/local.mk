libtracetop_a_SOURCES += \
	src/state/process/process_tracker.c src/state/process/process_tracker.h
