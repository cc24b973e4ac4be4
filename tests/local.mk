# Every test speaks TAP.
TAP = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP)
TEST_EXTENSIONS = .py
PY_LOG_DRIVER = $(TAP)
PY_LOG_COMPILER = python3 -B
AM_TESTS_ENVIRONMENT = export TRACETOP_BUILD='$(abs_builddir)' G_TEST_SRCDIR='$(abs_srcdir)' \
	PYTHONPATH='$(abs_srcdir)/tests/lib';

include tests/tui/local.mk
include tests/unit/local.mk
include tests/workloads/local.mk

SCRIPT_TESTS = $(patsubst $(srcdir)/%,%,$(filter-out %/guest.py, \
	$(wildcard $(foreach folder,replay tui live guest,$(srcdir)/tests/$(folder)/*.py))))
TESTS += $(SCRIPT_TESTS)
EXTRA_DIST += tests/data tests/fuzz tests/guest tests/lib tests/live tests/replay
