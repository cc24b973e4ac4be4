libtracetop_a_SOURCES += \
	src/ingest/locks/lock_source.c
