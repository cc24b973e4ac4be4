libtracetop_a_SOURCES += \
	src/state/memory/memory_use_tracker.c src/state/memory/memory_use_tracker.h \
	src/state/memory/memory_wait_tracker.c src/state/memory/memory_wait_tracker.h
