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

check_PROGRAMS += tests/unit/app_events tests/unit/app_spans
APP_SCENE = tests/unit/app_scene.c tests/unit/app_scene.h
tests_unit_app_events_SOURCES = tests/unit/app_events.c $(APP_SCENE)
tests_unit_app_events_LDADD = $(SCRIPT_LDADD)
tests_unit_app_spans_SOURCES = tests/unit/app_spans.c $(APP_SCENE)
tests_unit_app_spans_LDADD = $(SCRIPT_LDADD)
TESTS += tests/unit/app_events tests/unit/app_spans

if WITH_LTTNG
check_PROGRAMS += tests/workloads/profiled_app tests/workloads/profiled_app_fast
PROFILED_CFLAGS = $(AM_CFLAGS) -g -finstrument-functions
tests_workloads_profiled_app_CFLAGS = $(PROFILED_CFLAGS)
tests_workloads_profiled_app_LDADD = -llttng-ust-cyg-profile
tests_workloads_profiled_app_fast_SOURCES = tests/workloads/profiled_app.c
tests_workloads_profiled_app_fast_CFLAGS = $(PROFILED_CFLAGS)
tests_workloads_profiled_app_fast_LDADD = -llttng-ust-cyg-profile-fast
TESTS += tests/live/spans.py
endif
EXTRA_DIST += tests/live/spans.py

EXTRA_DIST += docs/spans.md docs/guest.md tools/in-guest tools/guest-init
EXTRA_DIST += tests/guest/guest.py tests/guest/compat.c $(GUEST_TESTS)
GUEST_TESTS = tests/guest/cgroups.py tests/guest/cpus.py tests/guest/disks.py \
	tests/guest/perf_rings.py
TESTS += $(GUEST_TESTS)
