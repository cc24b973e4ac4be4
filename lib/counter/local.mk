lib_LTLIBRARIES = libtracetop-counter.la
tracetopincludedir = $(includedir)/tracetop
tracetopinclude_HEADERS = include/tracetop/counter.h

libtracetop_counter_la_SOURCES = lib/counter/counter.c lib/counter/page.h \
	lib/counter/by_name.c lib/counter/memfd.c lib/counter/memfd.h
libtracetop_counter_la_CPPFLAGS = -include config.h -I$(srcdir)/lib -I$(srcdir)/include \
	$(LTTNG_UST_CFLAGS)
libtracetop_counter_la_LIBADD = $(LTTNG_UST_LIBS)
# nodelete: the page and the threads' rows outlive the plug-in that brought the library in.
# now: no symbol is looked up on a signal handler's small stack.
libtracetop_counter_la_LDFLAGS = -version-info 2:0:1 -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--version-script=$(srcdir)/lib/counter/counter.map
EXTRA_libtracetop_counter_la_DEPENDENCIES = lib/counter/counter.map
if WITH_LTTNG
libtracetop_counter_la_SOURCES += lib/counter/events.c lib/counter/events.h
endif

# Written at installation, when the directories are final.
install-data-local: install-counter-pc
uninstall-local: uninstall-counter-pc
.PHONY: install-counter-pc uninstall-counter-pc
install-counter-pc:
	$(MKDIR_P) '$(DESTDIR)$(pkgconfigdir)'
	sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' \
		$(srcdir)/lib/counter/tracetop-counter.pc.in \
		>'$(DESTDIR)$(pkgconfigdir)/tracetop-counter.pc'
	chmod 644 '$(DESTDIR)$(pkgconfigdir)/tracetop-counter.pc'
uninstall-counter-pc:
	rm -f '$(DESTDIR)$(pkgconfigdir)/tracetop-counter.pc'

EXTRA_DIST += lib/counter/counter.map lib/counter/tracetop-counter.pc.in
