# Every test speaks TAP. They share two CPUs' worth of real kernel, so run them one at a time.
TAP = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP)
TEST_EXTENSIONS = .py
PY_LOG_DRIVER = $(TAP)
PY_LOG_COMPILER = python3 -B
AM_TESTS_ENVIRONMENT = export TRACETOP_BUILD='$(abs_builddir)' G_TEST_SRCDIR='$(abs_srcdir)' \
	PYTHONPATH='$(abs_srcdir)/tests/lib';

EXTRA_DIST += tests/lib/harness.py

# Synthetic events for the unit tests.
check_LIBRARIES = tests/unit/libscript.a
tests_unit_libscript_a_SOURCES = tests/unit/script.c tests/unit/script.h
SCRIPT_LDADD = tests/unit/libscript.a $(LDADD)
