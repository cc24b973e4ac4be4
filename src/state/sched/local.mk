libtracetop_a_SOURCES += \
	src/state/sched/blame.c src/state/sched/blame.h \
	src/state/sched/cpus.c \
	src/state/sched/off_cpu.c \
	src/state/sched/sched.c \
	src/state/sched/stalls.c src/state/sched/stalls.h
