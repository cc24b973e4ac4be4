libtracetop_a_SOURCES += src/ingest/memory/cgroup_reader.c src/ingest/memory/cgroup_reader.h
