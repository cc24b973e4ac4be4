include src/views/tui/pages/local.mk

libtracetop_a_SOURCES += \
	src/views/tui/chain_widget.c \
	src/views/tui/choices.c src/views/tui/choices.h \
	src/views/tui/choosers.c \
	src/views/tui/command_cell.c src/views/tui/command_cell.h \
	src/views/tui/detail_page.c src/views/tui/detail_page.h \
	src/views/tui/dispatch.c src/views/tui/dispatch.h \
	src/views/tui/footer.c \
	src/views/tui/frame.c src/views/tui/frame.h \
	src/views/tui/grid.c src/views/tui/grid.h \
	src/views/tui/header.c \
	src/views/tui/help.c \
	src/views/tui/keys.c src/views/tui/keys.h \
	src/views/tui/line_writer.c src/views/tui/line_writer.h \
	src/views/tui/list.c src/views/tui/list.h \
	src/views/tui/machine_line.c \
	src/views/tui/marks.c src/views/tui/marks.h \
	src/views/tui/meters.c \
	src/views/tui/page.c src/views/tui/page.h \
	src/views/tui/panes.c \
	src/views/tui/probe_chooser.c src/views/tui/probe_chooser.h \
	src/views/tui/process_tree.c src/views/tui/process_tree.h \
	src/views/tui/screen.c \
	src/views/tui/screen_text.c src/views/tui/screen_text.h \
	src/views/tui/tabs.c \
	src/views/tui/task_handle.c src/views/tui/task_handle.h \
	src/views/tui/terminal.c src/views/tui/terminal.h \
	src/views/tui/theme.c src/views/tui/theme.h \
	src/views/tui/time_cursor.c src/views/tui/time_cursor.h \
	src/views/tui/view.c src/views/tui/view.h \
	src/views/tui/widgets.c src/views/tui/widgets.h
