libtracetop_a_SOURCES += \
	src/export/dump/dump.c src/export/dump/dump.h \
	src/export/dump/dump_arguments.c src/export/dump/dump_arguments.h \
	src/export/dump/dump_line.c src/export/dump/dump_line.h
