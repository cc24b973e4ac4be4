libtracetop_a_SOURCES += \
	src/views/tables/apps.c \
	src/views/tables/cgroup_name.c src/views/tables/cgroup_name.h \
	src/views/tables/cpus.c \
	src/views/tables/disks.c \
	src/views/tables/figures.c \
	src/views/tables/files.c \
	src/views/tables/groups.c src/views/tables/groups.h \
	src/views/tables/stalls.c \
	src/views/tables/syscalls.c \
	src/views/tables/threads.c \
	src/views/tables/waits.c
