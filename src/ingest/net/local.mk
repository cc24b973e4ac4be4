libtracetop_a_SOURCES += \
	src/ingest/net/connection.h \
	src/ingest/net/connection_delays.c src/ingest/net/connection_delays.h \
	src/ingest/net/connection_table.c src/ingest/net/connection_table.h \
	src/ingest/net/endpoint.c src/ingest/net/endpoint.h \
	src/ingest/net/holder_hashes.c src/ingest/net/holder_hashes.h \
	src/ingest/net/probe_budget.c src/ingest/net/probe_budget.h \
	src/ingest/net/socket_record.h \
	src/ingest/net/sweep_report.c src/ingest/net/sweep_report.h

SOCKET_BPF_SOURCE = src/ingest/net/sockets.bpf.c
SOCKET_BPF_INCLUDED = \
	src/ingest/net/socket_common.bpf.h \
	src/ingest/net/socket_kernel.bpf.h \
	src/ingest/net/socket_tcp.bpf.h \
	src/ingest/net/socket_udp.bpf.h \
	src/ingest/net/socket_unix.bpf.h
EXTRA_DIST += $(SOCKET_BPF_SOURCE) $(SOCKET_BPF_INCLUDED)

if WITH_BPF
libtracetop_a_SOURCES += \
	src/ingest/net/socket_probes.c src/ingest/net/socket_probes.h \
	src/ingest/net/socket_source.c \
	src/ingest/net/socket_sweeper.c src/ingest/net/socket_sweeper.h

BUILT_SOURCES += src/ingest/net/sockets.skel.h
CLEANFILES += src/ingest/net/sockets.skel.h src/ingest/net/sockets.bpf.o src/ingest/net/sockets.linked.o

src/ingest/net/sockets.skel.h: $(SOCKET_BPF_SOURCE) $(SOCKET_BPF_INCLUDED) src/ingest/net/socket_record.h \
		$(SOCKET_TERMS) $(BPF_INCLUDED) $(BPF_RECORDS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(BPF_FLAGS) -c $(srcdir)/$(SOCKET_BPF_SOURCE) -o $(@D)/sockets.bpf.o && \
	$(BPFTOOL) gen object $(@D)/sockets.linked.o $(@D)/sockets.bpf.o && \
	$(BPFTOOL) gen skeleton $(@D)/sockets.linked.o name sockets_bpf >$@.new && mv $@.new $@

src/ingest/net/socket_probes.$(OBJEXT): src/ingest/net/sockets.skel.h
else
libtracetop_a_SOURCES += src/ingest/net/socket_source_missing.c
endif
