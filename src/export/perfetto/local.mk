libtracetop_a_SOURCES += \
	src/export/perfetto/perfetto.c src/export/perfetto/perfetto.h \
	src/export/perfetto/perfetto_apps.c \
	src/export/perfetto/perfetto_cpus.c \
	src/export/perfetto/perfetto_internal.h \
	src/export/perfetto/perfetto_packets.c src/export/perfetto/perfetto_packets.h \
	src/export/perfetto/perfetto_stalls.c \
	src/export/perfetto/perfetto_threads.c
