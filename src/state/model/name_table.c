/* SPDX-License-Identifier: MIT */
#include "state/model/name_table.h"

#include <string.h>

#include "base/label.h"

/* Cgroups come and go. A source names one again whenever it is unsure that the name is known. */
#define LABEL_LIMIT (1U << 18)
/* Interrupt numbers come from traces too, and each takes memory. */
#define IRQ_LIMIT 65536
/* Interned names are never freed, and any user can make up new ones. */
#define COMMAND_LIMIT 65536

static void free_label(void *label)
{
	label_unref(label);
}

static void free_syscall(void *syscall)
{
	label_unref(((struct syscall_class *)syscall)->name);
	g_free(syscall);
}

static void free_irq(void *irq)
{
	label_unref(((struct irq *)irq)->name);
	hist_clear(&((struct irq *)irq)->time);
	g_free(irq);
}

void name_table_init(struct name_table *names)
{
	names->syscalls_by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_syscall);
}

void name_table_clear(struct name_table *names)
{
	for (size_t i = 0; i < G_N_ELEMENTS(names->labels); i++)
		intmap_clear(&names->labels[i], free_label);
	intmap_clear(&names->irqs, free_irq);
	g_hash_table_unref(names->syscalls_by_name);
}

static void define_syscall(struct name_table *names, uint64_t id, const char *name)
{
	struct syscall_class *syscall = g_hash_table_lookup(names->syscalls_by_name, name);
	guint count = g_hash_table_size(names->syscalls_by_name);

	if (id >= SYSCALL_ID_LIMIT || (!syscall && count >= 2 * SYSCALL_ID_LIMIT))
		return;
	if (!syscall) {
		syscall = g_new0(struct syscall_class, 1);
		syscall->key = stat_key(STAT_SYSCALL, 0, count);
		syscall->name = label_new(name);
		syscall->traits = syscall_traits_of(name);
		syscall->has_file = syscall->traits.in_arg != SYSCALL_NO_FD ||
				    syscall->traits.out_arg != SYSCALL_NO_FD;
		g_hash_table_insert(names->syscalls_by_name, syscall->name, syscall);
	}
	names->syscalls[id] = syscall;
}

static void rename_irq(struct irq *irq, const char *name)
{
	label_take(&irq->name, label_new(name));
	g_strlcpy(irq->actor.name, name, sizeof(irq->actor.name));
	/* local_timer, arch_timer, and the softirqs TIMER and HRTIMER. */
	irq->is_timer = strcasestr(name, "timer");
}

struct irq *name_table_add_irq(struct name_table *names, uint32_t kind, uint32_t number)
{
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };
	static const char *const words[] = { "irq", "softirq", "vector" };
	static const uint8_t actor_kinds[] = { ACTOR_IRQ, ACTOR_SOFTIRQ, ACTOR_VECTOR };

	if (kind >= IRQ_KIND_COUNT || names->irqs.count >= IRQ_LIMIT)
		return NULL;

	struct irq *irq = g_new0(struct irq, 1);
	g_autofree char *plain = g_strdup_printf("%s %u", words[kind], number);

	irq->actor = (struct actor){ number, NO_ID, "", actor_kinds[kind], POLICY_UNKNOWN, 0 };
	irq->key = stat_key(STAT_IRQ, kind, number);
	rename_irq(irq,
		   kind == IRQ_SOFT && number < G_N_ELEMENTS(softirqs) ? softirqs[number] : plain);
	intmap_put(&names->irqs, name_irq_id(kind, number), irq);
	return irq;
}

void name_table_define(struct name_table *names, const struct event *event)
{
	const char *text = event->naming.text;
	uint8_t space = event->naming.space;
	uint64_t id = space == NAME_HOST ? 0 : event->naming.id;

	if (!text || space >= G_N_ELEMENTS(names->labels))
		return;
	if (space == NAME_SYSCALL) {
		define_syscall(names, id, text);
	} else if (space == NAME_IRQ) {
		struct irq *irq = name_table_irq(names, id >> 32, (uint32_t)id);

		if (irq && text[0])
			rename_irq(irq, text);
	} else if (g_strcmp0(text, intmap_get(&names->labels[space], id))) {
		if (names->labels[space].count >= LABEL_LIMIT)
			intmap_clear(&names->labels[space], free_label);
		label_unref(intmap_put(&names->labels[space], id, label_new(text)));
	}
}

char *name_table_find(const struct name_table *names, enum name_space space, uint64_t id)
{
	if (space == NAME_SYSCALL)
		return id < SYSCALL_ID_LIMIT && names->syscalls[id] ? names->syscalls[id]->name
								    : NULL;
	if (space == NAME_IRQ) {
		const struct irq *irq = intmap_get(&names->irqs, id);

		return irq ? irq->name : NULL;
	}
	return intmap_get(&names->labels[space], id);
}

char *name_table_disk(struct name_table *names, uint32_t device)
{
	char *name = intmap_get(&names->labels[NAME_DISK], device);

	if (!name && device) {
		g_autofree char *numbers = g_strdup_printf("%u:%u", device >> 20, device & 0xfffff);

		name = label_new(numbers);
		intmap_put(&names->labels[NAME_DISK], device, name);
	}
	return name;
}

const char *name_table_command(struct name_table *names, const char *comm)
{
	GQuark known = g_quark_try_string(comm);

	if (!comm[0])
		return NULL;
	if (known)
		return g_quark_to_string(known);
	if (names->command_count == COMMAND_LIMIT)
		return g_intern_static_string("(others)");
	names->command_count++;
	return g_intern_string(comm);
}
