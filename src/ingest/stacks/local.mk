libtracetop_a_SOURCES += \
	src/ingest/stacks/cpu_sampler.c src/ingest/stacks/cpu_sampler.h \
	src/ingest/stacks/sleep_scan.c src/ingest/stacks/sleep_scan.h \
	src/ingest/stacks/stack_interner.c src/ingest/stacks/stack_interner.h \
	src/ingest/stacks/stack_maps.h \
	src/ingest/stacks/stack_namer.c src/ingest/stacks/stack_namer.h \
	src/ingest/stacks/stack_record.h \
	src/ingest/stacks/stack_source.c \
	src/ingest/stacks/unsafe_kernels.h

STACK_PROBES = src/ingest/stacks/stack_copy.bpf.h src/ingest/stacks/stack_probes.bpf.h
EXTRA_DIST += $(STACK_PROBES)

if WITH_BPF
libtracetop_a_SOURCES += src/ingest/stacks/stack_maps.c

$(BPF_OBJECTS): $(STACK_PROBES) src/ingest/stacks/stack_record.h src/symbols/python_walk.h
else
libtracetop_a_SOURCES += src/ingest/stacks/stack_maps_missing.c
endif
