libtracetop_a_SOURCES += \
	src/views/failures/error_table.c \
	src/views/failures/exit_table.c \
	src/views/failures/exits_view.c
