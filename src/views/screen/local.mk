libtracetop_a_SOURCES += \
	src/views/screen/choices.c src/views/screen/choices.h \
	src/views/screen/choosers.c \
	src/views/screen/dispatch.c src/views/screen/dispatch.h \
	src/views/screen/frame.c src/views/screen/frame.h \
	src/views/screen/grid.c src/views/screen/grid.h \
	src/views/screen/header.c \
	src/views/screen/help.c \
	src/views/screen/keys.c src/views/screen/keys.h \
	src/views/screen/list.c src/views/screen/list.h \
	src/views/screen/marks.c src/views/screen/marks.h \
	src/views/screen/meters.c \
	src/views/screen/page.c src/views/screen/page.h \
	src/views/screen/panes.c \
	src/views/screen/parts.c src/views/screen/parts.h \
	src/views/screen/pen.c src/views/screen/pen.h \
	src/views/screen/playhead.c src/views/screen/playhead.h \
	src/views/screen/screen.c \
	src/views/screen/settings.c src/views/screen/settings.h \
	src/views/screen/sheet.c src/views/screen/sheet.h \
	src/views/screen/terminal.c src/views/screen/terminal.h \
	src/views/screen/theme.c src/views/screen/theme.h \
	src/views/screen/view.c src/views/screen/view.h \
	src/views/screen/views/apps.c \
	src/views/screen/views/cpu.c \
	src/views/screen/views/cpus.c \
	src/views/screen/views/io.c \
	src/views/screen/views/irqs.c \
	src/views/screen/views/latency.c \
	src/views/screen/views/perf.c \
	src/views/screen/views/stalls.c \
	src/views/screen/views/syscalls.c \
	src/views/screen/views/task.c

EXTRA_DIST += tests/lib/terminal.py

check_PROGRAMS += tests/screen/stage
tests_screen_stage_LDADD = $(SCRIPT_LDADD)
check_PROGRAMS += tests/unit/settings
TESTS += tests/unit/settings tests/screen/views.py tests/screen/terminals.py tests/screen/live.py
EXTRA_DIST += tests/screen/settings-v1.conf tests/screen/views.py tests/screen/terminals.py \
	tests/screen/live.py
EXTRA_DIST += docs/screen.md docs/settings.md
