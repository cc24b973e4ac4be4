libtracetop_a_SOURCES += \
	src/ctf/decode.c src/ctf/decode.h \
	src/ctf/layout.c src/ctf/layout.h \
	src/ctf/metadata.c src/ctf/metadata.h \
	src/ctf/tsdl.c src/ctf/tsdl.h \
	src/ctf/tsdl_tokens.c \
	src/ctf/tsdl_types.c \
	src/ctf/walk.c
