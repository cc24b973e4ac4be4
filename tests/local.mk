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

EXTRA_DIST += tests/data tests/fuzz tests/guest tests/lib tests/live tests/replay
TESTS += tests/replay/manual.py \
	tests/replay/trace_damage.py \
	tests/replay/trace_dialects.py \
	tests/replay/trace_real.py \
	tests/tui/completion.py \
	tests/tui/live.py \
	tests/tui/terminals.py \
	tests/tui/views.py \
	tests/live/blame.py \
	tests/live/check.py \
	tests/live/counter_pages.py \
	tests/live/counters.py \
	tests/live/dump.py \
	tests/live/fileio.py \
	tests/live/identity.py \
	tests/live/overload.py \
	tests/live/perf_events.py \
	tests/live/perf_source.py \
	tests/live/prometheus.py \
	tests/live/record.py \
	tests/live/reports.py \
	tests/live/sched.py \
	tests/live/spans.py \
	tests/live/trace_relay.py \
	tests/live/usage.py \
	tests/live/ust.py \
	tests/guest/cgroups.py \
	tests/guest/cpus.py \
	tests/guest/disks.py \
	tests/guest/perf_rings.py
