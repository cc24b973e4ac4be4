libtracetop_a_SOURCES += \
	src/base/clock.h \
	src/base/error.h \
	src/base/fields.h \
	src/base/hist.c src/base/hist.h \
	src/base/intmap.c src/base/intmap.h \
	src/base/label.h \
	src/base/patterns.h \
	src/base/prefetch.h \
	src/base/request.h \
	src/base/syscalls.c src/base/syscalls.h \
	src/base/terms.h \
	src/base/thread.c src/base/thread.h \
	src/base/units.c src/base/units.h \
	src/capture.c src/capture.h \
	src/command.c src/command.h \
	src/ingest/ahead.c src/ingest/ahead.h \
	src/ingest/bpf/bpf_source.c \
	src/ingest/bpf/facts.c src/ingest/bpf/facts.h \
	src/ingest/bpf/kernel.bpf.h \
	src/ingest/bpf/paths.bpf.h \
	src/ingest/bpf/probes.c src/ingest/bpf/probes.h \
	src/ingest/bpf/reader.c src/ingest/bpf/reader.h \
	src/ingest/bpf/records.h \
	src/ingest/bpf/ring.bpf.h \
	src/ingest/bpf/tasks.bpf.h \
	src/ingest/event.h \
	src/ingest/governor.c src/ingest/governor.h \
	src/ingest/machine_source.c \
	src/ingest/merge.c src/ingest/merge.h \
	src/ingest/queue.c src/ingest/queue.h \
	src/ingest/recorder.h \
	src/ingest/source.c src/ingest/source.h \
	src/option_table.c src/option_table.h \
	src/options.c src/options.h \
	src/pipeline.c src/pipeline.h \
	src/sources.c src/sources.h \
	src/state/account.c src/state/account.h \
	src/state/app_report.h \
	src/state/blame.c src/state/blame.h \
	src/state/budget.c \
	src/state/calls.c \
	src/state/cpus.c \
	src/state/cut.c \
	src/state/disk.h src/state/disks.c src/state/disks.h \
	src/state/feed.c src/state/feed.h \
	src/state/files.c src/state/files.h \
	src/state/findings.c src/state/findings.h \
	src/state/findings_machine.c \
	src/state/findings_sched.c \
	src/state/graveyard.c src/state/graveyard.h \
	src/state/ledger.h \
	src/state/machine.h \
	src/state/record.c src/state/record.h \
	src/state/recovery.c \
	src/state/requests.c \
	src/state/roster.c src/state/roster.h \
	src/state/sched.c \
	src/state/scout.c src/state/scout.h \
	src/state/selection.c \
	src/state/snapshot.c src/state/snapshot.h \
	src/state/stalls.c src/state/stalls.h \
	src/state/state.c src/state/state.h \
	src/state/threads.c \
	src/state/totals.c src/state/totals.h

# The probes are compiled for the BPF machine, and embedded by a skeleton header.
BPF_SOURCE = src/ingest/bpf/probes.bpf.c
BPF_INCLUDED = $(addprefix src/ingest/bpf/,kernel.bpf.h paths.bpf.h records.h ring.bpf.h tasks.bpf.h)
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -D__TARGET_ARCH_$(BPF_ARCH) \
	$(DEPS_CFLAGS:-pthread=) -fdebug-prefix-map=$(abs_srcdir)=. -fdebug-compilation-dir=.
EXTRA_DIST += $(BPF_SOURCE)
BUILT_SOURCES += src/ingest/bpf/probes.skel.h
CLEANFILES += src/ingest/bpf/probes.skel.h src/ingest/bpf/probes.bpf.o src/ingest/bpf/probes.linked.o

src/ingest/bpf/probes.bpf.o: $(BPF_SOURCE) $(BPF_INCLUDED)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_FLAGS) -c $(srcdir)/$(BPF_SOURCE) -o $@

# Linking drops the DWARF and keeps the BTF.
src/ingest/bpf/probes.skel.h: src/ingest/bpf/probes.bpf.o
	$(AM_V_GEN)$(BPFTOOL) gen object $(@D)/probes.linked.o $(@D)/probes.bpf.o && \
	$(BPFTOOL) gen skeleton $(@D)/probes.linked.o name probes_bpf >$@.new && mv $@.new $@

src/ingest/bpf/probes.$(OBJEXT): src/ingest/bpf/probes.skel.h

bin_PROGRAMS += tracetop
tracetop_SOURCES = src/main.c
tracetop_LDFLAGS = $(LTO)
