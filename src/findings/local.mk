libtracetop_a_SOURCES += \
	src/findings/disk_rules.c \
	src/findings/findings.c src/findings/findings.h \
	src/findings/machine_rules.c \
	src/findings/rules.c src/findings/rules.h \
	src/findings/thread_rules.c
