UNIT_TESTS += tests/unit/symbols/symbols
tests_unit_symbols_symbols_CFLAGS = $(AM_CFLAGS) -g
