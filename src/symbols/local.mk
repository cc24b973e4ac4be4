libtracetop_a_SOURCES += \
	src/symbols/binary.c src/symbols/binary.h \
	src/symbols/kallsyms.c src/symbols/kallsyms.h \
	src/symbols/symbols.c src/symbols/symbols.h
