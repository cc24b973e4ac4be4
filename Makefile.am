# One non-recursive makefile. Each part adds to these lists in its own local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(builddir)/src -I$(srcdir)/include \
	-DURCU_INLINE_SMALL_FUNCTIONS $(DEPS_CFLAGS) $(LTTNG_CTL_CFLAGS) $(BABELTRACE_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wvla $(WERROR)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) -Wmissing-prototypes $(SANITIZE) $(HOT_CFLAGS)
AM_LDFLAGS = $(NO_LTO)
AM_CXXFLAGS = -pthread $(WARNINGS)
LDADD = libtracetop.a $(DEPS_LIBS) $(LTTNG_CTL_LIBS) $(BABELTRACE_LIBS) -lm

# All but main(), so that the tests can link it too.
noinst_LIBRARIES = libtracetop.a
libtracetop_a_SOURCES =
ARFLAGS = cr

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md run run-tests docs/building.md docs/diagnoses.md \
	tools/build tools/check-install tools/check-live tools/install-deps tools/make-check \
	tools/make-screens
TESTS =

include src/local.mk
include src/views/local.mk
include src/views/screen/local.mk
include src/ingest/ctf/local.mk
include src/ingest/record/local.mk
include src/ingest/apps/local.mk
include src/ingest/perf/local.mk
include src/state/apps/local.mk
include tests/local.mk
include man/local.mk

nobase_doc_DATA = README.md $(sort $(filter docs/%.md,$(EXTRA_DIST)))

# A sanitizer's own syscalls would spoil the workloads' known counts, and they link the counter
# library. "private" keeps this from reaching libtracetop.a through a prerequisite.
tests/workloads/% src/counter/% libtracetop-counter.la examples/% bench/counter-%: private SANITIZE =
# This one links libtracetop.a.
tests_workloads_ust_chooser_LDFLAGS = @SANITIZE@ $(AM_LDFLAGS)

# The code that each event passes through.
src/base/%.o src/ingest/%.o src/state/%.o: private HOT_CFLAGS = $(LTO)

# Lets the tests be built by one user, in parallel, and run by another.
.PHONY: test-programs
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

# make print-NAME, for scripts.
print-%:
	@$(info $($*)):
