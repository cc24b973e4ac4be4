libtracetop_a_SOURCES += \
	src/state/net/delay_verdict.c src/state/net/delay_verdict.h \
	src/state/net/peer_set.c src/state/net/peer_set.h \
	src/state/net/reply_history.c src/state/net/reply_history.h \
	src/state/net/socket_tracker.c src/state/net/socket_tracker.h
