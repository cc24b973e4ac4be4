libtracetop_a_SOURCES += \
	src/state/apps/app_counters.c src/state/apps/app_counters.h \
	src/state/apps/app_events.c src/state/apps/app_events.h \
	src/state/apps/app_owners.c src/state/apps/app_owners.h \
	src/state/apps/app_spans.c src/state/apps/app_spans.h \
	src/state/apps/app_state.h \
	src/state/apps/app_tracker.c src/state/apps/app_tracker.h \
	src/state/apps/mem_budget.h \
	src/state/apps/payload_stats.c src/state/apps/payload_stats.h \
	src/state/apps/span_rows.c src/state/apps/span_rows.h \
	src/state/apps/span_text.c src/state/apps/span_text.h \
	src/state/apps/ust_mappings.c src/state/apps/ust_mappings.h
