# One non-recursive makefile. Each folder adds to these lists in its own local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(builddir)/src -I$(srcdir)/lib \
	-I$(srcdir)/include -I$(srcdir)/tests \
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
EXTRA_DIST = LICENSE run run-tests
nobase_dist_doc_DATA = NEWS README.md
TESTS =

include bench/local.mk
include dist/local.mk
include dist/static/local.mk
include docs/local.mk
include examples/local.mk
include lib/counter/local.mk
include man/local.mk
include src/local.mk
include tests/local.mk
include tools/local.mk

# A sanitizer's own syscalls would spoil the workloads' known counts, and they link the counter
# library. "private" keeps this from reaching libtracetop.a through a prerequisite.
tests/workloads/% lib/counter/% libtracetop-counter.la examples/% bench/counter-%: private SANITIZE =

# The code that each event passes through.
$(addsuffix /%.o,$(addprefix src/,base ctf event export/record ingest state)): private HOT_CFLAGS = $(LTO)

# Lets the tests be built by one user, in parallel, and run by another.
.PHONY: test-programs
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_SCRIPTS)

# make print-NAME, for scripts.
print-%:
	@$(info $($*)):
