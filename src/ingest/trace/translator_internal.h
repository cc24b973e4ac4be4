/* SPDX-License-Identifier: MIT */
/*
 * The translator's state and helpers, shared by translator.c and the rules_*.c files. translator.h
 * says who owns it and on which thread it runs.
 */
#pragma once

#include "base/syscalls.h"
#include "ingest/trace/fd_tracker.h"
#include "ingest/trace/trace_coverage.h"

#define KERNEL_RELEASE(major, minor) ((major)*1000 + (minor))

/* The kernel's value on all but a few old architectures; SOCK_CLOEXEC and its like are the same. */
#define TRACED_CLOEXEC 02000000
#define TRACED_CLONE_FILES 0x400
#define TRACED_CLONE_THREAD 0x10000

/* What is known of one trace. */
struct trace_info {
	struct ctf_trace *trace;
	bool scanned;
	bool kernel;
	bool perf;
	bool other_boot; /* than that of the reference trace */
	bool raw_states; /* prev_state is the task's own state, and not the one that ps reports */
	bool has_syscall_entries;
	bool has_syscall_exits;
	int release; /* KERNEL_RELEASE(), or 0 */
	uint32_t arch; /* libseccomp's tokens, or 0 */
	uint32_t compat_arch;
	uint64_t shift_ns;
	guint class_count; /* that have been scanned */
	GHashTable *names; /* the set of those classes' names, less any system in front */
};

struct translator_cpu {
	int32_t tid; /* of the current thread, or ID_UNKNOWN */
	bool described; /* an event has given the current thread's contexts, with the name `comm` */
	char comm[COMM_SIZE];
	uint32_t open_gaps;
	uint64_t counted_ns; /* when its perf counters were last emitted */
};

struct translator {
	struct source_host *host;
	GPtrArray *traces;
	const struct trace_info *reference; /* whose clock the events are on */
	uint32_t capabilities;
	bool announced;
	GHashTable *event_ids; /* by name, as are the next two */
	GHashTable *syscalls;
	GHashTable *perf_ids;
	struct intmap syscalls_by_number;
	struct intmap calls; /* struct fd_call, by call_key() */
	struct intmap named_irqs; /* a set of name_irq_id() */
	struct intmap fd_tables; /* during a statedump: the pid for each table's address */
	struct fd_tracker *fds;
	struct trace_coverage coverage;
	bool has_tid_contexts;
	bool has_statedump;
	bool has_high_cpus; /* from CPU_LIMIT up */
	uint64_t unnamed_syscalls; /* calls that count as "other", since the ids ran out */
	int32_t zombie_pid; /* the statedump's last process whose leader has exited, and its name */
	char zombie_comm[COMM_SIZE];
	struct translator_cpu cpus[CPU_LIMIT + 1];
};

static inline struct translator_cpu *cpu_state_of(struct translator *translator,
						  const struct trace_batch *batch)
{
	return &translator->cpus[MIN(batch->cpu, CPU_LIMIT)];
}

/* Appends the one event that stands for the record: counted, with its name and payload. */
static inline struct event *rule_emit(const struct trace_rule *rule,
				      const struct ctf_record *record, struct trace_batch *batch,
				      enum event_type type)
{
	struct event *event = batch_add(batch, type);

	event->flags = 0;
	event->name = rule->name;
	ctf_set_payload(event, record);
	return event;
}

/* Shows the batch's last event, which must be complete, to the fd tracker. */
static inline void follow_last_event(struct translator *translator, const struct trace_batch *batch)
{
	fd_tracker_follow(translator->fds, batch->buffer->end - 1);
}

static inline int64_t rule_int(const struct trace_rule *rule, const struct ctf_record *record,
			       int field, int64_t otherwise)
{
	return ctf_int(record, &rule->fields[field], otherwise);
}

/* An event of the rule's type that needs no fields. */
rule_fn rule_plain;

/* How to make the rule for a kernel event of some name. A table of these ends in an empty one. */
struct rule_template {
	const char *names; /* alternatives, here and below, are separated by '|' */
	rule_fn *apply;
	uint8_t type;
	uint8_t variant;
	uint32_t capability;
	const char *needs; /* the template applies only if the trace also has this event */
	const char *superseded_by; /* and only if it does not have this one */
	/* A leading '!' marks a required integer, and '?' a field that some tracers lack. */
	const char *fields[RULE_FIELD_LIMIT];
};

extern const struct rule_template sched_templates[];
extern const struct rule_template statedump_templates[];
extern const struct rule_template device_templates[];
extern const struct rule_template vector_templates[2]; /* entry and exit */

/* The first of some alternatives that the class's payload has. */
struct ctf_ref rule_find(const struct ctf_event_class *class, const char *names);
bool trace_has_class(const struct trace_info *info, const char *names);

/* Notices: of the usual events that the trace was made without, and of what the limits left out. */
void translator_report_missing_classes(const struct translator *translator);
void translator_report_left_out(const struct translator *translator);

/* ---- rules_sched.c ---- */

/* A task_info in the batch's arena, with the tid, and the name if the field `comm` is text. */
struct task_info *rule_new_task_info(struct trace_batch *batch, int32_t tid,
				     const struct ctf_record *record, const struct ctf_ref *comm);

/* ---- rules_contexts.c: what any event may carry, and applications ---- */

void contexts_bind_kernel(struct trace_rule *rule, const struct ctf_event_class *class,
			  struct trace_batch *batch);
void contexts_bind_app(struct trace_rule *rule, const struct ctf_event_class *class,
		       struct trace_batch *batch);
/* The field that gives an event's CPU in a trace whose packets do not, such as perf's. */
struct ctf_ref contexts_find_cpu(const struct ctf_event_class *class);

/* ---- rules_syscalls.c ---- */

void syscalls_scan_class(struct trace_info *info, const struct ctf_event_class *class);
/* Leaves the rule alone if the class is not a syscall's entry or exit. */
void syscalls_bind(struct trace_rule *rule, const struct ctf_event_class *class,
		   struct trace_batch *batch);

/* ---- rules_fds.c: what syscalls do to file descriptors ---- */

struct known_syscall {
	uint16_t id;
	struct syscall_traits traits;
	const struct fd_effect *effect; /* or NULL */
};

/* The fields of a syscall's rule. */
enum {
	CALL_ARG0,
	CALL_ARG1,
	CALL_ARG2,
	CALL_RESULT,
	CALL_NUMBER,
	CALL_ARGS,
	CALL_FLAGS,
	CALL_OBJECT, /* a path, or a pair of new fds */
	CALL_PORT,
	CALL_ADDRESS,
};

/* Identifies the caller of a syscall: by its tid, or by its CPU while the tid is not known. */
static inline uint64_t call_key(int32_t tid, uint16_t cpu)
{
	return tid == ID_UNKNOWN ? UINT64_C(1) << 32 | cpu : (uint32_t)tid;
}

const struct fd_effect *fd_rules_effect_of(const char *syscall, struct syscall_traits traits);
void fd_rules_bind(struct trace_rule *rule, const struct ctf_event_class *class);
void fd_rules_enter(const struct trace_rule *rule, const struct ctf_record *record,
		    struct trace_batch *batch, const struct known_syscall *syscall,
		    struct call entry);
/* Also amends the exit with what only the entry showed. */
void fd_rules_exit(const struct trace_rule *rule, const struct ctf_record *record,
		   struct trace_batch *batch, struct result_event *exit);
/* The flags of the clone that the current thread is in, or 0. */
uint32_t fd_rules_clone_flags(struct translator *translator, const struct trace_batch *batch);
void fd_rules_rekey(struct translator *translator, uint64_t from, uint64_t to);
void fd_rules_free_call(void *call);
enum file_kind fd_rules_kind_of(const char *path);
