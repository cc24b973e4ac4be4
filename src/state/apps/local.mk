libtracetop_a_SOURCES += \
	src/views/symbols.c src/views/symbols.h \
	src/views/symbols/binary.c src/views/symbols/binary.h \
	src/views/symbols/kernel.c src/views/symbols/kernel.h

check_PROGRAMS += tests/unit/symbols
tests_unit_symbols_CFLAGS = $(AM_CFLAGS) -g
TESTS += tests/unit/symbols

EXTRA_DIST += tools/in-guest tools/guest-init
