libtracetop_a_SOURCES += src/views/symbols.h
