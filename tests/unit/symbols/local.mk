UNIT_TESTS += tests/unit/symbols/names tests/unit/symbols/symbols tests/unit/symbols/unwinder \
	tests/unit/symbols/usdt_operands
tests_unit_symbols_symbols_CFLAGS = $(AM_CFLAGS) -g
LIVE_UNIT_TESTS += tests/unit/symbols/as_root
EXTRA_DIST += tests/unit/symbols/own_code.h
# No test itself: tests/lib/unwinding.py runs it.
check_PROGRAMS += tests/unit/symbols/print_stacks
