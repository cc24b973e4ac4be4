libtracetop_a_SOURCES += \
	src/state/waits/wait_graph.c src/state/waits/wait_graph.h \
	src/state/waits/wait_tracker.c src/state/waits/wait_tracker.h
