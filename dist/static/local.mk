# The program with every library linked in, which tools/build-static makes. It has the objects of
# the ordinary one, and the files here stand in for what those would load from the machine.
EXTRA_PROGRAMS = dist/static/tracetop
CLEANFILES += dist/static/tracetop
EXTRA_DIST += $(wildcard $(srcdir)/tests/static/*.py)

dist_static_tracetop_SOURCES = src/main.c dist/static/libc.c dist/static/terminfo.c
dist_static_tracetop_DEPENDENCIES = libtracetop.a
dist_static_tracetop_LDADD = libtracetop.a $(DEPS_LIBS) $(STATIC_LIBS) -lm
# libtool cannot link a static program that is also position-independent.
dist_static_tracetop_LINK = $(CCLD) $(AM_CFLAGS) $(CFLAGS) $(LTO) $(LDFLAGS) -static-pie \
	-Wl,--gc-sections,-z,relro,-z,now -Wl,--wrap=dlopen,--wrap=setlocale -o $@

# Where the assembler finds the entries of ncurses-base.
dist/static/terminfo.$(OBJEXT): private AM_CFLAGS += -Wa,-I/lib/terminfo,-I/usr/share/terminfo
