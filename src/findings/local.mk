libtracetop_a_SOURCES += \
	src/findings/findings.c src/findings/findings.h \
	src/findings/machine_rules.c \
	src/findings/sched_rules.c
