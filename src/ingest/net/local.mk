libtracetop_a_SOURCES += \
	src/ingest/net/socket_source.c
