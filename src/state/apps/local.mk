libtracetop_a_SOURCES += \
	src/state/apps/apps.c src/state/apps/apps.h \
	src/state/apps/allowance.h src/state/apps/internal.h \
	src/state/apps/counters.c src/state/apps/events.c src/state/apps/owners.c \
	src/state/apps/mappings.c src/state/apps/mappings.h \
	src/state/apps/payload.c src/state/apps/payload.h \
	src/state/apps/span_rows.c src/state/apps/spans.c \
	src/views/symbols.c src/views/symbols.h \
	src/views/symbols/binary.c src/views/symbols/binary.h \
	src/views/symbols/kernel.c src/views/symbols/kernel.h

check_PROGRAMS += tests/unit/symbols
tests_unit_symbols_CFLAGS = $(AM_CFLAGS) -g
TESTS += tests/unit/symbols

EXTRA_DIST += docs/spans.md docs/guest.md tools/in-guest tools/guest-init
