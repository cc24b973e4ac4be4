libtracetop_a_SOURCES += \
	src/state/public/app_report.c src/state/public/app_report.h \
	src/state/public/callstack.c src/state/public/callstack.h \
	src/state/public/code_origin.c src/state/public/code_origin.h \
	src/state/public/exit_report.c src/state/public/exit_report.h \
	src/state/public/finding_log.c src/state/public/finding_log.h \
	src/state/public/idle_threads.c src/state/public/idle_threads.h \
	src/state/public/lock_report.c src/state/public/lock_report.h \
	src/state/public/memory_report.c src/state/public/memory_report.h \
	src/state/public/net_report.c src/state/public/net_report.h \
	src/state/public/payload_copy.c src/state/public/payload_copy.h \
	src/state/public/process_report.c src/state/public/process_report.h \
	src/state/public/profile_report.c src/state/public/profile_report.h \
	src/state/public/snapshot.c src/state/public/snapshot.h \
	src/state/public/stat_table.c src/state/public/stat_table.h \
	src/state/public/state_config.h \
	src/state/public/thread_record.c src/state/public/thread_record.h \
	src/state/public/thread_stats.c src/state/public/thread_stats.h \
	src/state/public/wait_chain.c src/state/public/wait_chain.h
