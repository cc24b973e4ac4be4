include src/state/apps/local.mk
include src/state/io/local.mk
include src/state/model/local.mk
include src/state/sched/local.mk
include src/state/snapshot/local.mk

libtracetop_a_SOURCES += \
	src/event/task_table.c src/event/task_table.h \
	src/state/machine.h \
	src/state/prefetch.c src/state/prefetch.h \
	src/state/recovery.c \
	src/state/state.c src/state/state.h
