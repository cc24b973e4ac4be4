libtracetop_a_SOURCES += \
	src/state/waits/cause_sums.c src/state/waits/cause_sums.h \
	src/state/waits/chain_builder.c src/state/waits/chain_builder.h \
	src/state/waits/chain_walk.c src/state/waits/chain_walk.h \
	src/state/waits/held_up.c src/state/waits/held_up.h \
	src/state/waits/rhythm.c src/state/waits/rhythm.h \
	src/state/waits/root_causes.c src/state/waits/root_causes.h \
	src/state/waits/spells.c src/state/waits/spells.h \
	src/state/waits/stall_list.c src/state/waits/stall_list.h \
	src/state/waits/wait_graph.c src/state/waits/wait_graph.h \
	src/state/waits/wait_state.h \
	src/state/waits/wait_tracker.c src/state/waits/wait_tracker.h
