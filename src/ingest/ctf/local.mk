libtracetop_a_SOURCES += \
	src/ingest/ctf/decode.c src/ingest/ctf/decode.h \
	src/ingest/ctf/layout.c src/ingest/ctf/layout.h src/ingest/ctf/walk.c \
	src/ingest/ctf/metadata.c src/ingest/ctf/metadata.h \
	src/ingest/ctf/tsdl.c src/ingest/ctf/tsdl.h \
	src/ingest/ctf/tsdl_tokens.c src/ingest/ctf/tsdl_types.c \
	src/ingest/ctf/ust.c src/ingest/ctf/ust.h
