check_PROGRAMS += tests/tui/simulator
tests_tui_simulator_SOURCES = tests/tui/simulator.c tests/tui/shop.c tests/tui/shop.h
tests_tui_simulator_LDADD = $(SCRIPT_LDADD)
EXTRA_DIST += $(wildcard $(srcdir)/tests/tui/*.py)
