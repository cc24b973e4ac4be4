libtracetop_a_SOURCES += \
	src/ingest/stacks/stack_source.c
