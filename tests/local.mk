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

check_PROGRAMS += tests/workloads/load tests/workloads/io
tests_workloads_load_SOURCES = tests/workloads/load.c tests/workloads/common.h
tests_workloads_load_LDADD =
tests_workloads_io_LDADD =

KERNEL_TESTS = tests/live/sched.py tests/live/identity.py tests/live/blame.py tests/live/fileio.py \
	tests/live/overload.py tests/live/usage.py
TESTS += $(KERNEL_TESTS)
EXTRA_DIST += $(KERNEL_TESTS) tests/lib/kernel.py

STATE_TESTS = tests/unit/base tests/unit/flow tests/unit/budget tests/unit/blame tests/unit/io \
	tests/unit/properties tests/unit/batches tests/unit/streams
check_PROGRAMS += $(STATE_TESTS)
TESTS += $(STATE_TESTS)
tests_unit_flow_LDADD = $(SCRIPT_LDADD)
tests_unit_budget_LDADD = $(SCRIPT_LDADD)
tests_unit_blame_LDADD = $(SCRIPT_LDADD)
tests_unit_io_LDADD = $(SCRIPT_LDADD)
tests_unit_batches_LDADD = $(SCRIPT_LDADD)
tests_unit_properties_LDADD = $(SCRIPT_LDADD)

check_PROGRAMS += bench/traced bench/scale
bench_traced_LDADD =
bench_scale_LDFLAGS = $(LTO)
EXTRA_DIST += bench/run bench/soak bench/tools.py docs/architecture.md docs/figures.md \
	docs/performance.md

bench: all
	$(MAKE) $(AM_MAKEFLAGS) bench/traced bench/scale bench/synthesize tests/workloads/load
	python3 -B $(srcdir)/bench/run . $(BENCH)
.PHONY: bench
