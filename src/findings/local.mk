libtracetop_a_SOURCES += \
	src/findings/code_rules.c \
	src/findings/coverage.c \
	src/findings/disk_rules.c \
	src/findings/drafts.c src/findings/drafts.h \
	src/findings/failure_rules.c \
	src/findings/findings.c src/findings/findings.h \
	src/findings/lock_rules.c \
	src/findings/machine_rules.c \
	src/findings/memory_rules.c \
	src/findings/net_rules.c \
	src/findings/rule_set.c src/findings/rule_set.h \
	src/findings/rules.c src/findings/rules.h \
	src/findings/sentences.c src/findings/sentences.h \
	src/findings/starvation_rules.c \
	src/findings/thread_rules.c \
	src/findings/wait_rules.c
