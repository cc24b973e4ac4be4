libtracetop_a_SOURCES += \
	src/state/net/socket_tracker.c src/state/net/socket_tracker.h
