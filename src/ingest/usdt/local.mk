USDT_BPF_SOURCE = src/ingest/usdt/usdt.bpf.c
EXTRA_DIST += $(USDT_BPF_SOURCE)

if WITH_BPF
libtracetop_a_SOURCES += \
	src/ingest/usdt/command_files.c src/ingest/usdt/command_files.h \
	src/ingest/usdt/mapping_watch.c src/ingest/usdt/mapping_watch.h \
	src/ingest/usdt/usdt_attacher.c src/ingest/usdt/usdt_attacher.h \
	src/ingest/usdt/usdt_attachments.c src/ingest/usdt/usdt_attachments.h \
	src/ingest/usdt/usdt_classes.c src/ingest/usdt/usdt_classes.h \
	src/ingest/usdt/usdt_files.c src/ingest/usdt/usdt_files.h \
	src/ingest/usdt/usdt_loader.c src/ingest/usdt/usdt_loader.h \
	src/ingest/usdt/usdt_payload.c src/ingest/usdt/usdt_payload.h \
	src/ingest/usdt/usdt_record.h \
	src/ingest/usdt/usdt_source.c

BUILT_SOURCES += src/ingest/usdt/usdt.skel.h
CLEANFILES += src/ingest/usdt/usdt.skel.h src/ingest/usdt/usdt.bpf.o src/ingest/usdt/usdt.linked.o

src/ingest/usdt/usdt.skel.h: $(USDT_BPF_SOURCE) src/ingest/usdt/usdt_record.h src/base/usdt_terms.h \
		$(BPF_INCLUDED)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(BPF_FLAGS) -c $(srcdir)/$(USDT_BPF_SOURCE) -o $(@D)/usdt.bpf.o && \
	$(BPFTOOL) gen object $(@D)/usdt.linked.o $(@D)/usdt.bpf.o && \
	$(BPFTOOL) gen skeleton $(@D)/usdt.linked.o name usdt_bpf >$@.new && mv $@.new $@

src/ingest/usdt/usdt_loader.$(OBJEXT): src/ingest/usdt/usdt.skel.h
else
libtracetop_a_SOURCES += src/ingest/usdt/usdt_source_missing.c
endif
