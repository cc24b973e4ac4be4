libtracetop_a_SOURCES += \
	src/symbols/binary.c src/symbols/binary.h \
	src/symbols/elf_parser.c src/symbols/elf_parser.h \
	src/symbols/kallsyms.c src/symbols/kallsyms.h \
	src/symbols/python_walk.h src/symbols/unwinder.h \
	src/symbols/sandbox.c src/symbols/sandbox.h \
	src/symbols/symbols.c src/symbols/symbols.h
