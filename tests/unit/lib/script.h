/* SPDX-License-Identifier: MIT */
/*
 * Feeds the state machine a story, one event a call. Times are microseconds from the start of the
 * figures. It begins with every capability, every CPU idle, and no threads.
 */
#pragma once

#include "base/clock.h"
#include "findings/findings.h"
#include "state/state.h"

#define SCRIPT_START_NS (100 * NS_PER_S)
#define SCRIPT_CAPABILITIES ((CAPABILITY_OVERHEAD << 1) - 1)

struct script {
	struct state *state;
	struct findings *findings;
	uint64_t now_ns;
	uint16_t cpu; /* that the next events happen on */
	int32_t current[CPU_LIMIT];
	GPtrArray *syscalls;
	GPtrArray *snapshots;
	event_sink *tap; /* if set, it gets every further event too */
	void *tap_context;
};

/* `config` may be NULL. Totals are always kept. */
struct script *script_new(uint16_t cpus, const struct state_config *config);
/* The same, but keeps totals only if `config` says so. */
struct script *script_new_as_configured(uint16_t cpus, const struct state_config *config);
/* Frees its snapshots too. */
void script_free(struct script *script);

/* Sets when and where the following events happen. */
void script_at(struct script *script, uint64_t time_us, uint16_t cpu);
/* Any event; its time and CPU are filled in. */
void script_emit(struct script *script, struct event event);
void script_name(struct script *script, enum name_space space, uint64_t id, const char *text);

struct task_info script_task_info(int32_t tid, int32_t pid, const char *comm);
/* A listing finds it asleep. */
void script_thread(struct script *script, int32_t tid, int32_t pid, const char *comm);
/* The current thread creates it. */
void script_fork(struct script *script, int32_t tid, int32_t pid, const char *comm);
void script_wake(struct script *script, int32_t tid, uint16_t target_cpu);
/* A switch from the CPU's current thread, to be changed or not and then played. */
struct switch_event script_switch_event(const struct script *script, enum task_state prev_state,
					int32_t next_tid);
void script_play_switch(struct script *script, struct switch_event sw);
void script_switch(struct script *script, enum task_state prev_state, int32_t next_tid);
/* Wakes it on this CPU and switches to it; whoever was there stays runnable. */
void script_run(struct script *script, int32_t tid);

uint16_t script_syscall_id(struct script *script, const char *name);
void script_enter(struct script *script, const char *name, int32_t arg0, int32_t arg1,
		  int32_t arg2);
void script_exit(struct script *script, int64_t result);
/* Opens a file under this fd, for all processes. */
void script_open(struct script *script, int32_t fd, enum file_kind kind, const char *path);
void script_irq_enter(struct script *script, enum irq_kind kind, uint32_t number);
void script_irq_exit(struct script *script, enum irq_kind kind, uint32_t number);

/* Both belong to the script. */
const struct snapshot *script_end_interval(struct script *script, uint64_t time_us);
const struct snapshot *script_totals(struct script *script);

/* The record of the one thread of that name, which must have done something. */
const struct thread_record *record_named(const struct snapshot *snapshot, const char *comm);
/* The time that it spent for this reason; `by` is a name, or NULL for anyone. */
uint64_t record_wait_ns(const struct thread_record *record, enum reason reason, const char *by);
/* The stat entry with this label, or NULL. */
const struct stat_entry *stat_table_labelled(const struct stat_table *stat_table,
					     const char *label);
/* The text of the worst finding of this kind, or NULL. */
const char *finding_text(const struct snapshot *snapshot, const char *kind);

#define assert_us(actual_ns, expected_us) g_assert_cmpuint(actual_ns, ==, (expected_us)*NS_PER_US)

/* Adds a test that is given a fresh script of two CPUs. */
void script_add_test(const char *path, void (*test)(struct script *script));
