include src/ingest/bpf/local.mk
include src/ingest/counters/local.mk
include src/ingest/locks/local.mk
include src/ingest/memory/local.mk
include src/ingest/net/local.mk
include src/ingest/perf/local.mk
include src/ingest/process/local.mk
include src/ingest/stacks/local.mk
include src/ingest/trace/local.mk
include src/ingest/usdt/local.mk
include src/ingest/ust/local.mk

libtracetop_a_SOURCES += \
	src/ingest/fd_table.c src/ingest/fd_table.h \
	src/ingest/machine_source.c \
	src/ingest/source.c src/ingest/source.h
