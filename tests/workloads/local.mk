# Programs whose behaviour is known. A C file that is not named below is a program of its own that
# needs only libc, and is built without being listed.
LINKED_WORKLOADS = counter_app counter_loader counter_plugin profiled_app ust_app ust_chooser \
	ust_events
PLAIN_WORKLOADS = $(filter-out $(addprefix tests/workloads/,$(LINKED_WORKLOADS)), \
	$(patsubst $(srcdir)/%.c,%,$(wildcard $(srcdir)/tests/workloads/*.c)))
check_SCRIPTS = $(PLAIN_WORKLOADS)
CLEANFILES += $(PLAIN_WORKLOADS)
EXTRA_DIST += $(PLAIN_WORKLOADS:=.c) tests/workloads/common.h

$(PLAIN_WORKLOADS): tests/workloads/%: tests/workloads/%.c tests/workloads/common.h config.h
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) $(LDFLAGS) -o $@ $< -lm

check_PROGRAMS += tests/workloads/counter_app tests/workloads/counter_app_portable \
	tests/workloads/counter_loader tests/workloads/counter_mixed
tests_workloads_counter_app_LDADD = libtracetop-counter.la
tests_workloads_counter_app_LDFLAGS = -no-install
# The increment of machines other than x86-64.
tests_workloads_counter_app_portable_SOURCES = tests/workloads/counter_app.c
tests_workloads_counter_app_portable_CPPFLAGS = $(AM_CPPFLAGS) -DTRACETOP_COUNTER_PORTABLE
tests_workloads_counter_app_portable_LDADD = libtracetop-counter.la
tests_workloads_counter_app_portable_LDFLAGS = -no-install
tests_workloads_counter_loader_LDADD = -ldl
tests_workloads_counter_mixed_SOURCES = tests/workloads/counter_mixed.cc \
	tests/workloads/counter_plugin.c
tests_workloads_counter_mixed_CPPFLAGS = $(AM_CPPFLAGS)
tests_workloads_counter_mixed_LDADD = libtracetop-counter.la
tests_workloads_counter_mixed_LDFLAGS = -no-install

check_LTLIBRARIES += tests/workloads/counter_plugin.la
tests_workloads_counter_plugin_la_LIBADD = libtracetop-counter.la
tests_workloads_counter_plugin_la_LDFLAGS = -module -avoid-version -rpath /nowhere

if WITH_LTTNG
check_PROGRAMS += tests/workloads/ust_app tests/workloads/ust_chooser
tests_workloads_ust_app_SOURCES = tests/workloads/ust_app.c tests/workloads/ust_events.c \
	tests/workloads/ust_events.h
tests_workloads_ust_app_LDADD = $(LTTNG_UST_LIBS)
# It links libtracetop.a, and so the sanitizers' runtimes.
tests_workloads_ust_chooser_LDFLAGS = @SANITIZE@ $(AM_LDFLAGS)

check_PROGRAMS += tests/workloads/profiled_app tests/workloads/profiled_app_fast
PROFILED_CFLAGS = $(AM_CFLAGS) -g -finstrument-functions
tests_workloads_profiled_app_CFLAGS = $(PROFILED_CFLAGS)
tests_workloads_profiled_app_LDADD = -llttng-ust-cyg-profile
tests_workloads_profiled_app_fast_SOURCES = tests/workloads/profiled_app.c
tests_workloads_profiled_app_fast_CFLAGS = $(PROFILED_CFLAGS)
tests_workloads_profiled_app_fast_LDADD = -llttng-ust-cyg-profile-fast
endif
