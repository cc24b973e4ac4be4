/* SPDX-License-Identifier: MIT */
/*
 * What the ids in events stand for, as EVENT_NAME defines them: syscalls, interrupts, cgroups,
 * disks and so on. The model owns the table, and it is used on the capture thread.
 */
#pragma once

#include <glib.h>

#include "base/intmap.h"
#include "base/syscalls.h"
#include "event/event.h"
#include "state/public/thread_stats.h"

/* The ids of several ABIs share one of these if they have the same name. */
struct syscall_class {
	uint64_t key; /* of its stat entry */
	struct syscall_traits traits;
	bool has_file;
	char *name;
};

/* An IRQ line, a softirq or a vector, with its figures of this interval over all CPUs. */
struct irq {
	struct actor actor;
	uint64_t key; /* of its stat entry */
	char *name;
	bool is_timer;
	uint64_t count;
	uint64_t total_ns; /* includes handlers that are still running, unlike `time` */
	struct hist time;
};

struct name_table {
	struct intmap labels[NAME_SPACE_COUNT]; /* by id; not used for syscalls and interrupts */
	struct intmap irqs; /* by name_irq_id() */
	uint32_t command_count;
	GHashTable *syscalls_by_name;
	const struct syscall_class *syscalls[SYSCALL_ID_LIMIT];
};

void name_table_init(struct name_table *names);
void name_table_clear(struct name_table *names);
void name_table_define(struct name_table *names, const struct event *event);

/* These two return a label that the table owns, or NULL. A disk with no name gets "MAJOR:MINOR". */
char *name_table_find(const struct name_table *names, enum name_space space, uint64_t id);
char *name_table_disk(struct name_table *names, uint32_t device);

/* Interns the name of a process: see actor_of_command(). NULL for an empty name. */
const char *name_table_command(struct name_table *names, const char *comm);

static inline const struct syscall_class *name_table_syscall(const struct name_table *names,
							     uint16_t id)
{
	return id < SYSCALL_ID_LIMIT ? names->syscalls[id] : NULL;
}

struct irq *name_table_add_irq(struct name_table *names, uint32_t kind, uint32_t number);

/* Adds the interrupt if it is new. NULL for an invalid kind, and past the limit on interrupts. */
static inline struct irq *name_table_irq(struct name_table *names, uint32_t kind, uint32_t number)
{
	struct irq *irq = intmap_get(&names->irqs, name_irq_id(kind, number));

	return G_LIKELY(irq) ? irq : name_table_add_irq(names, kind, number);
}
