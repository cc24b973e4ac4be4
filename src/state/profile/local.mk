libtracetop_a_SOURCES += \
	src/state/profile/profile_tracker.c src/state/profile/profile_tracker.h \
	src/state/profile/recent_stacks.c src/state/profile/recent_stacks.h \
	src/state/profile/span_stacks.c src/state/profile/span_stacks.h \
	src/state/profile/stack_entries.c src/state/profile/stack_entries.h \
	src/state/profile/stack_names.c src/state/profile/stack_names.h
