libtracetop_a_SOURCES += \
	src/views/profile/frame_columns.c src/views/profile/frame_columns.h
