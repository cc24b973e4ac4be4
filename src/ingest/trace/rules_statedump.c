/* SPDX-License-Identifier: MIT */
/* LTTng's statedump: the threads, fds, IRQs and disks that existed when tracing started. */
#include "ingest/trace/translator_internal.h"

enum dumped_status {
	DUMPED_ZOMBIE = 4,
	DUMPED_WAITING = 5,
	DUMPED_DEAD = 7
};

#define DUMPED_KERNEL_THREAD 1

enum {
	DUMP_TID,
	DUMP_PID,
	DUMP_PPID,
	DUMP_COMM,
	DUMP_TYPE,
	DUMP_STATUS,
	DUMP_CPU,
	DUMP_TABLE
};

static void apply_process(const struct trace_rule *rule, const struct ctf_record *record,
			  struct trace_batch *batch)
{
	struct task_info *info = rule_new_task_info(batch, rule_int(rule, record, DUMP_TID, 0),
						    record, &rule->fields[DUMP_COMM]);
	int64_t status = rule_int(rule, record, DUMP_STATUS, 0);
	uint64_t table = rule_int(rule, record, DUMP_TABLE, 0);
	uint64_t cpu = rule_int(rule, record, DUMP_CPU, EVENT_NO_CPU);

	info->pid = rule_int(rule, record, DUMP_PID, ID_UNKNOWN);
	info->ppid = rule_int(rule, record, DUMP_PPID, ID_UNKNOWN);
	info->cpu = cpu < CPU_LIMIT ? cpu : EVENT_NO_CPU;
	if (rule_int(rule, record, DUMP_TYPE, 0) == DUMPED_KERNEL_THREAD)
		info->flags = THREAD_KERNEL;
	/* The other statuses do not distinguish a running thread from a runnable one. */
	if (status == DUMPED_WAITING)
		info->state = TASK_SLEEPING;
	rule->translator->has_statedump = true;
	/* A leader comes just before its threads, and names the process even when it has exited. */
	if (status == DUMPED_ZOMBIE && info->tid == info->pid) {
		rule->translator->zombie_pid = info->pid;
		memcpy(rule->translator->zombie_comm, info->comm, COMM_SIZE);
	} else if (info->pid == rule->translator->zombie_pid && info->tid != info->pid) {
		memcpy(info->process_comm, rule->translator->zombie_comm, COMM_SIZE);
	}
	if (table && info->pid > 0)
		intmap_put(&rule->translator->fd_tables, table, GINT_TO_POINTER(info->pid));
	rule_emit(rule, record, batch,
		  status == DUMPED_ZOMBIE || status == DUMPED_DEAD ? EVENT_OTHER : EVENT_THREAD)
		->thread = info;
	follow_last_event(rule->translator, batch);
}

enum {
	FD_NUMBER,
	FD_PATH,
	FD_FLAGS,
	FD_PID,
	FD_TABLE
};

static void apply_fd(const struct trace_rule *rule, const struct ctf_record *record,
		     struct trace_batch *batch)
{
	uint64_t table = rule_int(rule, record, FD_TABLE, 0);
	int32_t owner = GPOINTER_TO_INT(intmap_get(&rule->translator->fd_tables, table));
	int32_t pid = rule_int(rule, record, FD_PID, owner);
	size_t length;
	const char *path = ctf_text(record, &rule->fields[FD_PATH], &length);
	struct fd_change change = { .op = FD_CHANGE_OPEN, .pid = pid, .other = -1 };

	rule_emit(rule, record, batch, EVENT_OTHER);
	if (pid <= 0 || !length)
		return;
	change.fd = rule_int(rule, record, FD_NUMBER, 0);
	change.path = event_buffer_copy(batch->buffer, path, length);
	change.kind = fd_rules_kind_of(change.path);
	change.cloexec = rule_int(rule, record, FD_FLAGS, 0) & TRACED_CLOEXEC;
	fd_tracker_change(rule->translator->fds, batch->cpu, &change);
}

static void apply_end(const struct trace_rule *rule, const struct ctf_record *record,
		      struct trace_batch *batch)
{
	rule_emit(rule, record, batch, EVENT_OTHER);
	intmap_clear(&rule->translator->fd_tables, NULL);
}

enum {
	NAMED_ID,
	NAMED_TEXT
};

static void apply_name(const struct trace_rule *rule, const struct ctf_record *record,
		       struct trace_batch *batch)
{
	uint32_t number = rule_int(rule, record, NAMED_ID, 0);
	size_t length;
	const char *text = ctf_text(record, &rule->fields[NAMED_TEXT], &length);

	rule_emit(rule, record, batch, EVENT_OTHER);
	if (length)
		batch_add_name(batch, rule->variant,
			       rule->variant == NAME_IRQ ? name_irq_id(IRQ_HARD, number) : number,
			       text, length);
}

static void apply_topology(const struct trace_rule *rule, const struct ctf_record *record,
			   struct trace_batch *batch)
{
	rule_emit(rule, record, batch, EVENT_OTHER);
	coverage_name_cpu(&rule->translator->coverage, rule_int(rule, record, 0, -1), 0);
}

/* `perf data convert --all` puts perf's own records in CPU 0's stream, wherever they happened. */
static void apply_perf_record(const struct trace_rule *rule, const struct ctf_record *record,
			      struct trace_batch *batch)
{
	batch->cpu = EVENT_NO_CPU;
	rule_emit(rule, record, batch, EVENT_OTHER);
}

const struct rule_template statedump_templates[] = {
	{ "lttng_statedump_cpu_topology", apply_topology, .fields = { "?cpu_id" } },
	{ .names = "perf_comm|perf_fork|perf_exit|perf_mmap|perf_mmap2",
	  .apply = apply_perf_record },
	{ "lttng_statedump_process_state", apply_process,
	  .fields = { "!tid", "pid", "ppid", "name", "?type", "?status", "?cpu",
		      "?file_table_address" } },
	{ "lttng_statedump_file_descriptor", apply_fd,
	  .fields = { "!fd", "filename", "?flags", "?pid", "?file_table_address" } },
	{ "lttng_statedump_interrupt", apply_name, .variant = NAME_IRQ,
	  .fields = { "!irq", "action" } },
	{ "lttng_statedump_block_device", apply_name, .variant = NAME_DISK,
	  .fields = { "!dev", "diskname" } },
	{ .names = "lttng_statedump_end", .apply = apply_end },
	{ 0 },
};
