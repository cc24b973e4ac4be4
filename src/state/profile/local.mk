libtracetop_a_SOURCES += \
	src/state/profile/profile_tracker.c src/state/profile/profile_tracker.h \
	src/state/profile/recent_stacks.c src/state/profile/recent_stacks.h
