libtracetop_a_SOURCES += \
	src/views/tui/pages/apps_view.c \
	src/views/tui/pages/confirm_pages.c \
	src/views/tui/pages/cpu_view.c \
	src/views/tui/pages/cpus_view.c \
	src/views/tui/pages/findings_view.c \
	src/views/tui/pages/io_view.c \
	src/views/tui/pages/irqs_view.c \
	src/views/tui/pages/latency_view.c \
	src/views/tui/pages/perf_view.c \
	src/views/tui/pages/stalls_view.c \
	src/views/tui/pages/syscalls_view.c \
	src/views/tui/pages/task_page.c
