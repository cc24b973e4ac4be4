check_PROGRAMS += tests/tui/stage
tests_tui_stage_LDADD = $(SCRIPT_LDADD)
EXTRA_DIST += $(wildcard $(srcdir)/tests/tui/*.py)
