libtracetop_a_SOURCES += \
	src/ingest/bpf/bpf_decoders.h \
	src/ingest/bpf/bpf_loader.c src/ingest/bpf/bpf_loader.h \
	src/ingest/bpf/bpf_names.c src/ingest/bpf/bpf_names.h \
	src/ingest/bpf/bpf_ring_reader.c src/ingest/bpf/bpf_ring_reader.h \
	src/ingest/bpf/bpf_source.c \
	src/ingest/bpf/kernel.bpf.h \
	src/ingest/bpf/paths.bpf.h \
	src/ingest/bpf/records.h \
	src/ingest/bpf/ring.bpf.h \
	src/ingest/bpf/tasks.bpf.h

# The probes are compiled for the BPF machine, and embedded by a skeleton header.
BPF_SOURCE = src/ingest/bpf/probes.bpf.c
BPF_INCLUDED = $(addprefix src/ingest/bpf/,kernel.bpf.h paths.bpf.h records.h ring.bpf.h tasks.bpf.h)
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -D__TARGET_ARCH_$(BPF_ARCH) \
	$(DEPS_CFLAGS:-pthread=) -fdebug-prefix-map=$(abs_srcdir)=. -fdebug-compilation-dir=.
EXTRA_DIST += $(BPF_SOURCE)
BUILT_SOURCES += src/ingest/bpf/probes.skel.h
CLEANFILES += src/ingest/bpf/probes.skel.h src/ingest/bpf/probes.bpf.o src/ingest/bpf/probes.linked.o

src/ingest/bpf/probes.bpf.o: $(BPF_SOURCE) $(BPF_INCLUDED) src/base/terms.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_FLAGS) -c $(srcdir)/$(BPF_SOURCE) -o $@

# Linking drops the DWARF and keeps the BTF.
src/ingest/bpf/probes.skel.h: src/ingest/bpf/probes.bpf.o
	$(AM_V_GEN)$(BPFTOOL) gen object $(@D)/probes.linked.o $(@D)/probes.bpf.o && \
	$(BPFTOOL) gen skeleton $(@D)/probes.linked.o name probes_bpf >$@.new && mv $@.new $@

src/ingest/bpf/bpf_loader.$(OBJEXT): src/ingest/bpf/probes.skel.h
