libtracetop_a_SOURCES += \
	src/views/tables/app_tables.c \
	src/views/tables/cgroup_name.c src/views/tables/cgroup_name.h \
	src/views/tables/chain_tables.c src/views/tables/chain_tables.h \
	src/views/tables/cpu_tables.c \
	src/views/tables/delay_columns.c \
	src/views/tables/disk_tables.c \
	src/views/tables/file_table.c \
	src/views/tables/finding_table.c \
	src/views/tables/group_columns.c \
	src/views/tables/group_parts.c \
	src/views/tables/groups.c src/views/tables/groups.h \
	src/views/tables/process_columns.c \
	src/views/tables/span_cause.c src/views/tables/span_cause.h \
	src/views/tables/stall_tables.c \
	src/views/tables/syscall_stats_table.c \
	src/views/tables/thread_tables.c \
	src/views/tables/wait_tables.c
