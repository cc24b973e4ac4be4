libtracetop_a_SOURCES += \
	src/views/memory/memory_columns.c src/views/memory/memory_columns.h \
	src/views/memory/memory_table.c \
	src/views/memory/memory_view.c
