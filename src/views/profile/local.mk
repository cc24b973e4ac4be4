libtracetop_a_SOURCES += \
	src/views/profile/flame_graph.c src/views/profile/flame_graph.h \
	src/views/profile/flame_tree.c src/views/profile/flame_tree.h \
	src/views/profile/flame_view.c src/views/profile/flame_view.h \
	src/views/profile/folded.c \
	src/views/profile/frame_columns.c src/views/profile/frame_columns.h \
	src/views/profile/group_stacks.c src/views/profile/group_stacks.h \
	src/views/profile/pprof.c \
	src/views/profile/stack_tables.c src/views/profile/stack_tables.h \
	src/views/profile/stack_widgets.c src/views/profile/stack_widgets.h
