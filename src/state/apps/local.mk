libtracetop_a_SOURCES += \
	src/state/apps/allowance.h \
	src/state/apps/apps.c src/state/apps/apps.h \
	src/state/apps/counters.c \
	src/state/apps/events.c \
	src/state/apps/internal.h \
	src/state/apps/mappings.c src/state/apps/mappings.h \
	src/state/apps/owners.c \
	src/state/apps/payload.c src/state/apps/payload.h \
	src/state/apps/span_rows.c \
	src/state/apps/spans.c
