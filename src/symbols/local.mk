libtracetop_a_SOURCES += \
	src/symbols/binary.c src/symbols/binary.h \
	src/symbols/kernel.c src/symbols/kernel.h \
	src/symbols/symbols.c src/symbols/symbols.h
