libtracetop_a_SOURCES += \
	src/ctf/ctf2.c src/ctf/ctf2.h \
	src/ctf/ctf2_types.c \
	src/ctf/decode.c src/ctf/decode.h \
	src/ctf/layout.c src/ctf/layout.h \
	src/ctf/metadata.c src/ctf/metadata.h \
	src/ctf/tsdl.c src/ctf/tsdl.h \
	src/ctf/tsdl_tokens.c \
	src/ctf/tsdl_types.c \
	src/ctf/walk.c
