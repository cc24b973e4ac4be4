/* SPDX-License-Identifier: MIT */
/* The insides of the state machine, shared by the files of src/state/ and by nobody else. */
#pragma once

#include <urcu/list.h>

#include "base/clock.h"
#include "base/label.h"
#include "base/syscalls.h"
#include "state/model/stat_table.h"
#include "state/state.h"

struct process {
	uint32_t id;
	int32_t pid; /* the kernel's, or ID_UNKNOWN */
	int32_t parent_pid;
	int32_t shown_pid; /* as the user's ps shows them, or NO_ID */
	int32_t shown_ppid;
	char comm[COMM_SIZE];
	bool selected;
	uint32_t live_threads;
	struct cds_list_head threads; /* those that exited in this interval too */
	struct fd_table *fds;
};

struct syscall {
	uint64_t key; /* of its tally */
	struct syscall_traits traits;
	bool has_file;
	char *name;
};

enum throttle {
	THROTTLE_NONE,
	THROTTLE_TOLD,
	THROTTLE_INFERRED, /* it was left runnable on a CPU that went idle */
};

#define CALL_HINTS 16
#define UNNAMED_FDS 1024

/* The members come in the order of how often events touch them, which the scout relies on. */
struct thread {
	/* The syscall that it is in. */
	const struct syscall *syscall;
	uint64_t call_start_ns; /* 0 if the entry was not seen */
	uint64_t early_wake_ns; /* it was woken while still on its CPU, or 0 */
	struct file *in_file;
	struct file *out_file;
	struct call call;
	uint16_t call_rows[CALL_HINTS]; /* hints at where tallies are, by their key's low bits */
	bool left_call; /* it was seen to leave its last one */

	uint8_t state; /* enum thread_state */
	uint8_t reason; /* of its present or last sleep */
	uint8_t throttle; /* of its present wait */
	bool active; /* on the state's list, and so not in the roster */
	bool touched; /* by an event of this interval */
	bool whole; /* the start of its present state was seen */
	bool woken; /* its present wait began with a wake-up */
	struct thread_stats stats; /* of this interval */

	int32_t tid; /* the kernel's; ID_UNKNOWN for a CPU's stand-in */
	uint32_t last_switch; /* the state's count of them when it last ran */
	uint32_t device; /* that it has sent a request to since it was last switched in */
	uint16_t cpu; /* that it runs, waits or last ran on */
	bool has_run;
	uint8_t told_policy; /* these two as thread_set_priority() last had them */
	int16_t told_prio;
	uint64_t began_ns; /* its present state */
	uint64_t charged_ns; /* off a CPU: the time up to which `account` has it */
	uint64_t irq_entry_ns; /* of the interrupt that woke it, or 0 */
	struct process *process;
	uint16_t wait_row; /* hints at the tallies of its last culprit and waker */
	uint16_t sleep_row;

	/* While it waits: how far its CPU's timelines had come at `charged_ns`. */
	struct cds_list_head queue_link;
	uint64_t slice_mark;
	uint64_t irq_mark_ns;
	struct shares *earlier_shares; /* of the parts of this wait that are settled, or NULL */

	struct thread_identity identity; /* its process's members are set by thread_identity() */
	uint8_t chain_length;
	uint8_t chain_reasons[STALL_CHAIN];
	struct actor chain[STALL_CHAIN];

	struct actor early_waker;
	uint64_t arrived_ns; /* by its latest migration */
	uint64_t worst_stalls_ns[5]; /* of this interval, in no order */
	struct cds_list_head process_link;
	struct cds_list_head link; /* in the state's `active` or `resting` */
	uint32_t idle_threads_slot;
	uint32_t listing; /* the last one that had it */
	bool forked; /* its birth was seen */
	bool exiting;
	bool picked; /* selected in a way that its descendants inherit */
	uint64_t known_since_ns;
	uint64_t reclaim_since_ns;
	uint8_t has_perf; /* a bit for each counter */
	uint64_t *perf_counts;
	struct span_parts earlier; /* its time before this interval */
	struct thread_stats
		*total; /* the same in full, if totals are kept and there has been any */
	struct app_thread *apps;
};

struct irq {
	struct actor actor;
	uint64_t key; /* of its tally */
	char *name;
	uint64_t count;
	uint64_t total_ns; /* includes handlers that are still running, unlike `time` */
	struct hist time;
};

#define IRQ_DEPTH 6

struct irq_frame {
	struct irq *irq;
	uint64_t entry_ns;
	uint64_t own_ns;
};

/* Who has held a CPU of late, in two rings. It is blame.c's. */
struct timeline {
	struct slice *slices;
	uint64_t slice_count;
	uint64_t irq_count;
	uint64_t last_end_ns;
	uint64_t next_rescue; /* a value of timeline_progress() */
	struct irq_slice *irqs;
	int64_t credit;
	uint64_t credited_ns;
	uint64_t credited_slices;
};

struct cpu {
	/* Time since `charged_ns` is owed to these two figures. */
	uint64_t charged_ns;
	uint64_t *part;
	uint64_t *thread_part;
	struct thread *current; /* NULL while idle or unknown */
	bool known;
	bool lossy;
	bool device_irq_seen; /* since the current thread last entered the kernel or a softirq */
	uint8_t irq_depth;
	uint32_t completed_device; /* a request of it has just completed in this interrupt */
	uint64_t vector_exit_ns;
	uint64_t irq_ns; /* all its time in interrupts, up to `charged_ns`; never reset */
	uint64_t unowed_ns; /* stands in for a figure where no thread is charged */
	struct thread *stand_in; /* gets the syscalls made while the current thread is unknown */
	uint32_t last_woken; /* the serial of the thread that its previous event woke, or 0 */
	int32_t previous_tid; /* of the thread that last left it, or 0 */
	struct cds_list_head queue; /* the threads that wait for it, least recently settled first */
	struct timeline timeline;
	struct cpu_record record;
	struct irq_frame frames[IRQ_DEPTH];
	/* The interrupt that has most of its time, if one has: a running majority vote. */
	const struct irq *leading_irq;
	uint64_t lead_ns;

	bool heard_of;
	bool was_online; /* in this interval */
	bool has_steal;
	uint8_t has_perf; /* a bit for each counter */
	uint64_t steal_ns;
	uint64_t perf_counts[PERF_COUNTER_LIMIT];
	struct cpu_record total;
};

struct state {
	uint64_t now_ns;
	uint64_t events;
	uint32_t capabilities;
	uint32_t lossy_cpus;
	uint32_t switches; /* wraps */
	uint32_t cold_switches; /* to threads that had left the caches; the scout takes them */
	uint32_t scout_credit; /* in events */
	uint64_t interval_start_ns;
	struct intmap threads; /* by the kernel's tid; an exited one stays until the cut */
	struct cds_list_head active;
	struct cds_list_head resting;

	struct state_config config;
	bool started;
	bool namespaced;
	bool selection_stale;
	bool listing_spoilt; /* by a loss since it began */
	uint32_t shed;
	uint32_t last_serial;
	uint32_t listing;
	uint64_t listing_start_ns;
	uint64_t begin_ns;
	int64_t wall_offset_ns;
	GArray *wanted_pids;
	struct intmap found_pids; /* the set of those that have been seen */
	struct intmap processes; /* by the kernel's pid */
	struct intmap local_threads; /* by local tid, inside a pid namespace */

	/* Of this interval. */
	uint64_t sequence;
	uint64_t lost_events;
	bool incomplete;
	uint32_t interval_capabilities;
	uint32_t interval_shed;
	uint64_t overhead_sum;
	uint32_t overhead_samples;

	struct intmap names[NAME_HOST + 1]; /* labels by id */
	GHashTable *syscalls_by_name;
	struct intmap irqs;
	struct intmap files; /* by handle */
	struct file *unnamed_files[UNNAMED_FDS + 1]; /* by fd; the higher ones share the last */
	struct idle_threads *idle_threads;
	struct stalls *stalls;
	struct disks *disks;
	struct totals *totals;
	struct apps *apps;
	uint64_t worst_stall_ns;
	uint64_t worst_stall_start_ns;

	struct thread *stack_owner; /* the one thread whose sleep has a known stack */
	char *stack;

	uint32_t cpu_end; /* one more than the highest CPU seen */
	struct cpu *online_cpus[CPU_LIMIT];
	struct cpu *cpus[CPU_LIMIT];
	const struct syscall *syscalls[SYSCALL_ID_LIMIT];
	struct cpu cpu_room[CPU_LIMIT]; /* together, so that they take few pages */
};

static inline void state_advance(struct state *state, uint64_t time_ns)
{
	state->now_ns = MAX(state->now_ns, time_ns);
	if (G_UNLIKELY(!state->started)) {
		state->started = true;
		state->begin_ns = state->interval_start_ns = state->now_ns;
	}
}

/* In cut.c. */
void start_interval(struct state *state);

/* ---- threads.c: who is who ---- */

/* The live thread with this kernel tid, or NULL. */
static inline struct thread *thread_find(const struct state *state, int32_t tid)
{
	struct thread *thread = intmap_get(&state->threads, (uint32_t)tid);

	return thread && thread->state != STATE_EXITED ? thread : NULL;
}

/* By the tid that the user's ps shows. It may have exited in this interval. */
struct thread *thread_find_local(const struct state *state, int32_t local_tid);
/* A thread of unknown state, known since `since_ns`. ID_UNKNOWN makes a stand-in. */
struct thread *thread_new(struct state *state, int32_t tid, uint64_t since_ns);
void thread_free(struct state *state, struct thread *thread);
/* Its identity, brought up to date with its process. */
const struct thread_identity *thread_identity(struct thread *thread);
void thread_rename(struct state *state, struct thread *thread, const char *comm);
void thread_set_process(struct state *state, struct thread *thread, int32_t pid);
void thread_set_priority(struct thread *thread, uint8_t policy, int16_t prio);
/* A second thread has called execve, and it and its leader have traded ids. */
void thread_trade_ids(struct state *state, struct thread *a, struct thread *b);
/* Creates the thread if need be, and takes in all but its state. NULL if it is none or gone. */
struct thread *thread_describe(struct state *state, const struct task_info *info);
void threads_fork(struct state *state, struct cpu *cpu, const struct task_info *info);
void threads_exec(struct state *state, const struct event *event);
void threads_move_cgroup(struct state *state, const struct event *event);

/* ---- selection.c ---- */

bool selection_takes_all(const struct state_config *config);
void selection_check(struct state *state, struct thread *thread);
void selection_spread(struct state *state);

/* ---- budget.c: a thread's five parts ---- */

void thread_activate(struct state *state, struct thread *thread);

/* Comes before any change to a thread. */
static inline void thread_touch(struct state *state, struct thread *thread)
{
	if (G_UNLIKELY(!thread->active))
		thread_activate(state, thread);
	thread->touched = true;
}

/* The live thread with this kernel tid, made if need be, and touched. */
static inline struct thread *thread_get(struct state *state, int32_t tid)
{
	struct thread *thread = thread_find(state, tid);

	if (G_UNLIKELY(!thread))
		thread = thread_new(state, tid, state->begin_ns);
	thread_touch(state, thread);
	return thread;
}

static inline void thread_enter(struct thread *thread, enum thread_state to, uint64_t time_ns)
{
	thread->state = to;
	thread->began_ns = thread->charged_ns = time_ns;
	thread->whole = true;
}

/* Charges a thread that is off its CPU up to now. */
void thread_charge(struct state *state, struct thread *thread);
void thread_begin_wait(struct state *state, struct thread *thread, uint16_t cpu, uint64_t time_ns);
void thread_end_sleep(struct state *state, struct thread *thread, const struct actor *waker,
		      uint64_t time_ns);
/* What it has done since it was last charged is not known. */
void thread_forget(struct state *state, struct thread *thread);
void thread_mark_exited(struct state *state, struct thread *thread);
/* All its time from the start up to now. Two of these give the parts of the time between. */
struct span_parts thread_parts(struct state *state, struct thread *thread);

/* The same, as far as it has been charged. */
struct span_parts thread_parts_charged(const struct thread *thread);

/* ---- cpus.c: a CPU's parts, and its interrupts ---- */

struct cpu *cpu_new(struct state *state, uint16_t number);

static inline struct cpu *cpu_get(struct state *state, uint16_t number)
{
	return G_LIKELY(state->cpus[number]) ? state->cpus[number] : cpu_new(state, number);
}

static inline struct cpu *cpu_if_online(const struct state *state, uint16_t number)
{
	return number < CPU_LIMIT ? state->online_cpus[number] : NULL;
}

void cpu_set_online(struct state *state, struct cpu *cpu, bool online);
/* Starts its figures afresh. */
void cpu_reset(struct cpu *cpu);
void cpu_clear(struct cpu *cpu);
/* Decides whose time this is from now on. Charge the CPU first. */
void cpu_retarget(struct cpu *cpu);
/* Whatever it has done since it was last charged is not known. */
void cpu_forget(struct state *state, struct cpu *cpu);
struct actor cpu_holder(const struct cpu *cpu);
void cpu_charge_irq(struct cpu *cpu, uint64_t now_ns);
void cpu_enter_irq(struct state *state, struct cpu *cpu, const struct event *event);
void cpu_exit_irq(struct state *state, struct cpu *cpu, const struct event *event);
void cpu_count_perf(struct state *state, struct cpu *cpu, const struct event *event);
void irq_set_name(struct state *state, uint64_t id, const char *name);
void irq_reset(struct irq *irq);
void irq_free(void *irq);

static inline void cpu_charge(struct cpu *cpu, uint64_t now_ns)
{
	uint64_t ns = now_ns - cpu->charged_ns;

	if (G_UNLIKELY(cpu->irq_depth))
		cpu_charge_irq(cpu, now_ns);
	*cpu->part += ns;
	*cpu->thread_part += ns;
	cpu->charged_ns = now_ns;
}

/* cpu_retarget() made quick, for a syscall's entry and exit. */
static inline void cpu_enter_mode(struct cpu *cpu, uint64_t *part, uint64_t *thread_part)
{
	if (G_LIKELY(cpu->current && !cpu->irq_depth)) {
		cpu->part = part;
		cpu->thread_part = thread_part;
	} else {
		/* No syscall begins or ends inside an interrupt: its exit went missing. */
		cpu->irq_depth = 0;
		cpu_retarget(cpu);
	}
}

/* ---- sched.c: switches and wake-ups ---- */

void sched_switch(struct state *state, struct cpu *cpu, const struct switch_event *sw);
void sched_wake(struct state *state, struct cpu *cpu, const struct event *event);
void sched_migrate(struct state *state, struct cpu *cpu, const struct event *event);
void sched_throttle(struct state *state, int32_t tid);
void sched_set_current(struct state *state, struct cpu *cpu, const struct task_info *info);
void sched_note_waker(struct thread *thread, const struct thread *waker);

/* ---- recovery.c: the start, loss, and listings ---- */

void recovery_begin(struct state *state);
void recovery_lose(struct state *state, struct cpu *cpu);
void recovery_resume(struct state *state, struct cpu *cpu, uint64_t lost);
void recovery_describe(struct state *state, const struct task_info *info);
void recovery_list(struct state *state, bool ended);
void recovery_set_capabilities(struct state *state, const struct event *event);

/* ---- calls.c: syscalls, and what a sleep in one means ---- */

static inline const struct syscall *syscall_by_id(const struct state *state, uint16_t id)
{
	return id < SYSCALL_ID_LIMIT ? state->syscalls[id] : NULL;
}

void calls_name(struct state *state, uint64_t id, const char *name);
void calls_free_syscall(void *syscall);
void call_enter(struct state *state, struct cpu *cpu, const struct call *call);
void call_exit(struct state *state, struct cpu *cpu, const struct event *event);
/* Those two made quick, for an entry that an exit follows. False if it has done nothing. */
bool call_whole(struct state *state, struct cpu *cpu, const struct event *entry);
void call_drop(struct thread *thread);
/* Hands the stand-in's syscalls to the thread that made them; with NULL they stay nobody's. */
void calls_adopt(struct state *state, struct cpu *cpu, struct thread *thread);
enum reason call_sleep_reason(struct state *state, struct thread *thread,
			      const struct switch_event *sw);
void calls_take_stack(struct state *state, struct cpu *cpu, const struct event *event);
/* The tally of the stack that the state's `stack_owner` sleeps in. */
struct stat_entry *calls_stack_stat_entry(struct state *state, struct thread *thread);
