libtracetop_a_SOURCES += \
	src/ingest/bpf/bpf_arguments.c src/ingest/bpf/bpf_arguments.h \
	src/ingest/bpf/bpf_decoders.h \
	src/ingest/bpf/bpf_names.c src/ingest/bpf/bpf_names.h \
	src/ingest/bpf/bpf_ring_reader.c src/ingest/bpf/bpf_ring_reader.h \
	src/ingest/bpf/bpf_source.h \
	src/ingest/bpf/failure_decoders.h \
	src/ingest/bpf/lock_decoders.h \
	src/ingest/bpf/memory_decoders.h \
	src/ingest/bpf/process_decoders.h \
	$(BPF_RECORDS)

BPF_RECORDS = \
	src/ingest/bpf/failure_records.h \
	src/ingest/bpf/lock_records.h \
	src/ingest/bpf/memory_records.h \
	src/ingest/bpf/process_records.h \
	src/ingest/bpf/reader_wakeup.h \
	src/ingest/bpf/records.h
BPF_SOURCE = src/ingest/bpf/probes.bpf.c
BPF_INCLUDED = \
	src/ingest/bpf/attach.bpf.h \
	src/ingest/bpf/failure_probes.bpf.h \
	src/ingest/bpf/irq_probes.bpf.h \
	src/ingest/bpf/kernel.bpf.h \
	src/ingest/bpf/lock_futex.bpf.h \
	src/ingest/bpf/lock_jvm.bpf.h \
	src/ingest/bpf/lock_jvm_layout.h \
	src/ingest/bpf/lock_kernel.bpf.h \
	src/ingest/bpf/lock_probes.bpf.h \
	src/ingest/bpf/memory_probes.bpf.h \
	src/ingest/bpf/paths.bpf.h \
	src/ingest/bpf/process_probes.bpf.h \
	src/ingest/bpf/reader_wakeup.bpf.h \
	src/ingest/bpf/ring.bpf.h \
	src/ingest/bpf/syscalls.bpf.h \
	src/ingest/bpf/tasks.bpf.h
EXTRA_DIST += $(BPF_SOURCE) $(BPF_INCLUDED)

if WITH_BPF
libtracetop_a_SOURCES += \
	src/ingest/bpf/bpf_attach.c src/ingest/bpf/bpf_attach.h \
	src/ingest/bpf/failure_source.c \
	src/ingest/bpf/bpf_kernel.c src/ingest/bpf/bpf_kernel.h \
	src/ingest/bpf/bpf_listing.c src/ingest/bpf/bpf_listing.h \
	src/ingest/bpf/bpf_loader.c src/ingest/bpf/bpf_loader.h \
	src/ingest/bpf/bpf_programs.c src/ingest/bpf/bpf_programs.h \
	src/ingest/bpf/bpf_source.c \
	src/ingest/bpf/wakeup_listener.c src/ingest/bpf/wakeup_listener.h

# The probes are compiled for the BPF machine twice, without and with a kfunc that old kernels lack.
# One header embeds both. Linking an object drops its DWARF and keeps its BTF.
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -D__TARGET_ARCH_$(BPF_ARCH) \
	$(LIBBPF_CFLAGS) -fdebug-prefix-map=$(abs_srcdir)=. -fdebug-compilation-dir=.
BPF_OBJECTS = src/ingest/bpf/probes.bpf.o src/ingest/bpf/probes_cast.bpf.o
BUILT_SOURCES += src/ingest/bpf/probes.skel.h
CLEANFILES += src/ingest/bpf/probes.skel.h $(BPF_OBJECTS) $(BPF_OBJECTS:.bpf.o=.linked.o)

$(BPF_OBJECTS): $(BPF_SOURCE) $(BPF_INCLUDED) $(BPF_RECORDS) src/base/terms.h src/base/lock_terms.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_FLAGS) \
		$(if $(findstring _cast,$(@F)),-DHAS_RDONLY_CAST) -c $(srcdir)/$(BPF_SOURCE) -o $@

src/ingest/bpf/probes.skel.h: $(BPF_OBJECTS)
	$(AM_V_GEN)for name in probes probes_cast; do \
		$(BPFTOOL) gen object $(@D)/$$name.linked.o $(@D)/$$name.bpf.o && \
		$(BPFTOOL) gen skeleton $(@D)/$$name.linked.o name $${name}_bpf || exit; \
	done >$@.new && mv $@.new $@

src/ingest/bpf/bpf_loader.$(OBJEXT): src/ingest/bpf/probes.skel.h
else
libtracetop_a_SOURCES += src/ingest/bpf/bpf_missing.c
endif
