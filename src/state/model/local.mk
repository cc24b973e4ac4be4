libtracetop_a_SOURCES += \
	src/state/model/cpu_state.c src/state/model/cpu_state.h \
	src/state/model/cpu_timeline.c src/state/model/cpu_timeline.h \
	src/state/model/exec_split.c src/state/model/exec_split.h \
	src/state/model/model.c src/state/model/model.h \
	src/state/model/model_events.c src/state/model/model_events.h \
	src/state/model/name_table.c src/state/model/name_table.h \
	src/state/model/open_syscall.c src/state/model/open_syscall.h \
	src/state/model/selection.c src/state/model/selection.h \
	src/state/model/shares.c src/state/model/shares.h \
	src/state/model/source_requests.c src/state/model/source_requests.h \
	src/state/model/traced_thread.c src/state/model/traced_thread.h \
	src/state/model/tracker.h
