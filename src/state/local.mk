include src/state/apps/local.mk
include src/state/exits/local.mk
include src/state/io/local.mk
include src/state/locks/local.mk
include src/state/memory/local.mk
include src/state/model/local.mk
include src/state/net/local.mk
include src/state/process/local.mk
include src/state/profile/local.mk
include src/state/public/local.mk
include src/state/sched/local.mk
include src/state/snapshot/local.mk
include src/state/waits/local.mk

libtracetop_a_SOURCES += \
	src/state/batch_prefetch.c src/state/batch_prefetch.h \
	src/state/state.c src/state/state.h
