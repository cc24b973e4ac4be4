libtracetop_a_SOURCES += \
	src/views/tui/pages/apps.c \
	src/views/tui/pages/cpu.c \
	src/views/tui/pages/cpus.c \
	src/views/tui/pages/io.c \
	src/views/tui/pages/irqs.c \
	src/views/tui/pages/latency.c \
	src/views/tui/pages/perf.c \
	src/views/tui/pages/stalls.c \
	src/views/tui/pages/syscalls.c \
	src/views/tui/pages/task.c
