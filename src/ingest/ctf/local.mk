libtracetop_a_SOURCES += \
	src/ingest/ctf/decode.h \
	src/ingest/ctf/dialect.h \
	src/ingest/ctf/layout.h \
	src/ingest/ctf/metadata.h \
	src/ingest/ctf/ust.h
