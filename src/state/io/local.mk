libtracetop_a_SOURCES += \
	src/state/io/disk.h \
	src/state/io/disks.c src/state/io/disks.h \
	src/state/io/files.c src/state/io/files.h \
	src/state/io/requests.c \
	src/state/io/syscalls.c
