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

# A folder that the build tree has too would bring its logs and objects along, so those go by file.
EXTRA_DIST += tests/data tests/fuzz tests/guest/cases tests/lib \
	$(wildcard $(srcdir)/tests/guest/*.py $(srcdir)/tests/live/*.py $(srcdir)/tests/replay/*.py) \
	$(wildcard $(srcdir)/tests/incidents/*)

TESTS += $(UNIT_TESTS) $(LIVE_UNIT_TESTS)

# Every script in these folders is a test. "override" and "eval" hide these lines from automake,
# which would take each of their words for a file.
override scripts_in = $(sort $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/tests/$1/*.py)))
override OFFLINE_TESTS = $(UNIT_TESTS) $(call scripts_in,replay) $(call scripts_in,tui)
override LIVE_TESTS = $(LIVE_UNIT_TESTS) $(call scripts_in,live) $(call scripts_in,incidents)
override GUEST_TESTS = $(call scripts_in,guest)
$(eval TESTS += $(filter %.py,$(OFFLINE_TESTS) $(LIVE_TESTS) $(GUEST_TESTS)))
