/* SPDX-License-Identifier: MIT */
/* The insides of the translator, shared by translate.c and the rules_*.c files. */
#pragma once

#include "base/syscalls.h"
#include "ingest/trace/fd_tracker.h"
#include "ingest/trace/translate.h"

#define KERNEL_RELEASE(major, minor) ((major)*1000 + (minor))

/* The kernel's value on all but a few old architectures; SOCK_CLOEXEC and its like are the same. */
#define TRACED_CLOEXEC 02000000
#define TRACED_CLONE_FILES 0x400
#define TRACED_CLONE_THREAD 0x10000

/* What is known of one trace. */
struct origin {
	struct ctf_trace *trace;
	bool surveyed;
	bool kernel;
	bool perf;
	bool elsewhere; /* it is not from the same boot as the first trace */
	bool raw_states; /* prev_state is the task's own state, and not the one that ps reports */
	bool has_syscall_entries;
	bool has_syscall_exits;
	int release; /* KERNEL_RELEASE(), or 0 */
	uint32_t arch; /* libseccomp's tokens, or 0 */
	uint32_t compat_arch;
	uint64_t shift_ns;
	guint class_count; /* that have been surveyed */
	GHashTable *names; /* the set of those classes' names, less any system in front */
};

struct cpu_track {
	int32_t tid; /* of the current thread, or ID_UNKNOWN */
	bool described; /* by contexts, as `comm`, since it got the CPU */
	char comm[COMM_SIZE];
	uint32_t open_gaps;
	uint64_t counted_ns; /* when its perf counters were last passed on */
};

struct translator {
	struct source_host *host;
	GPtrArray *origins;
	const struct origin *reference; /* whose clock the events are on */
	uint32_t capabilities;
	bool announced;
	GHashTable *event_ids; /* by name, as are the next two */
	GHashTable *syscalls;
	GHashTable *perf_ids;
	struct intmap syscalls_by_number;
	struct intmap calls; /* struct open_call, by call_key() */
	struct intmap named_irqs; /* a set of name_irq_id() */
	struct intmap fd_tables; /* during a statedump: the pid for each table's address */
	struct fd_tracker *fds;
	struct cpu_track cpus[CPU_LIMIT + 1];
};

static inline struct cpu_track *track_of(struct translator *translator, const struct batch *batch)
{
	return &translator->cpus[MIN(batch->cpu, CPU_LIMIT)];
}

/* Appends the one event that stands for the record: counted, with its name and payload. */
static inline struct event *rule_emit(const struct rule *rule, const struct ctf_record *record,
				      struct batch *batch, enum event_type type)
{
	struct event *event = batch_add(batch, type);

	event->flags = 0;
	event->name = rule->name;
	ctf_set_payload(event, record);
	return event;
}

/* Shows the batch's last event, which must be complete, to the fd tracker. */
static inline void follow_last_event(struct translator *translator, const struct batch *batch)
{
	fd_tracker_follow(translator->fds, &batch->events[batch->count - 1]);
}

static inline int64_t rule_int(const struct rule *rule, const struct ctf_record *record, int field,
			       int64_t otherwise)
{
	return ctf_int(record, &rule->fields[field], otherwise);
}

/* An event of the rule's type that needs no fields. */
rule_fn rule_plain;

/* What a kernel event means, by its name. Tables of these end in an empty one. */
struct meaning {
	const char *names; /* alternatives, here and below, are parted by '|' */
	rule_fn *apply;
	uint8_t type;
	uint8_t variety;
	uint32_t capability;
	const char *partner; /* it means nothing unless the trace also has this event... */
	const char *better; /* ...or if it has this one */
	/*
	 * '!' in front of an integer that it cannot do without, '?' of what not all versions have
	 */
	const char *fields[RULE_FIELD_LIMIT];
};

extern const struct meaning sched_meanings[];
extern const struct meaning statedump_meanings[];
extern const struct meaning device_meanings[];
extern const struct meaning vector_meanings[2]; /* entry and exit */

/* The first of some alternatives that the class's payload has. */
struct ctf_ref rule_find(const struct ctf_event_class *class, const char *names);
bool origin_has(const struct origin *origin, const char *names);

/* ---- rules_sched.c ---- */

/* Facts in the batch's keeping that tell the id, and the name if `comm` is text. */
struct task_info *facts_new(struct batch *batch, int32_t tid, const struct ctf_record *record,
			    const struct ctf_ref *comm);

/* ---- rules_contexts.c: what any event may carry, and applications ---- */

void contexts_bind_kernel(struct rule *rule, const struct ctf_event_class *class,
			  struct batch *batch);
void contexts_bind_app(struct rule *rule, const struct ctf_event_class *class, struct batch *batch);
/* Where an event of perf's tells its CPU. */
struct ctf_ref contexts_find_cpu(const struct ctf_event_class *class);

/* ---- rules_syscalls.c ---- */

void syscalls_survey(struct origin *origin, const struct ctf_event_class *class);
/* Leaves the rule alone if the class is not of syscalls. */
void syscalls_bind(struct rule *rule, const struct ctf_event_class *class, struct batch *batch);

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

/* The one thing that a CPU's events need when its thread is not known is to be told apart. */
static inline uint64_t call_key(int32_t tid, uint16_t cpu)
{
	return tid == ID_UNKNOWN ? UINT64_C(1) << 32 | cpu : (uint32_t)tid;
}

const struct fd_effect *fds_effect_of(const char *syscall);
void fds_bind(struct rule *rule, const struct ctf_event_class *class);
void fds_enter(const struct rule *rule, const struct ctf_record *record, struct batch *batch,
	       const struct fd_effect *effect, struct call entry);
void fds_exit(const struct rule *rule, const struct ctf_record *record, struct batch *batch,
	      int64_t result);
/* The flags of the clone that the current thread is in, or 0. */
uint32_t fds_clone_flags(struct translator *translator, const struct batch *batch);
void fds_rekey(struct translator *translator, uint64_t from, uint64_t to);
void fds_free_call(void *call);
enum file_kind fds_kind_of(const char *path);
