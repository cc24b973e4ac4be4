libtracetop_a_SOURCES += \
	src/state/locks/contention_tracker.c src/state/locks/contention_tracker.h \
	src/state/locks/idle_holders.c src/state/locks/idle_holders.h \
	src/state/locks/known_locks.c src/state/locks/known_locks.h \
	src/state/locks/lock_edges.c src/state/locks/lock_edges.h \
	src/state/locks/lock_state.h \
	src/state/locks/lock_waits.c src/state/locks/lock_waits.h \
	src/state/locks/pauses.c src/state/locks/pauses.h
