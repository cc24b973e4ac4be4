libtracetop_a_SOURCES += \
	src/views/locks/lock_table.c \
	src/views/locks/locks_view.c
