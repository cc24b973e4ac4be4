libtracetop_a_SOURCES += \
	src/ingest/locks/hotspot.c src/ingest/locks/hotspot.h \
	src/ingest/locks/remote_memory.c src/ingest/locks/remote_memory.h

if WITH_BPF
libtracetop_a_SOURCES += src/ingest/locks/lock_source.c
else
libtracetop_a_SOURCES += src/ingest/locks/lock_source_missing.c
endif
