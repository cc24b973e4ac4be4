/* SPDX-License-Identifier: MIT */
#include "findings/findings.h"

#include <string.h>

#define PER_KIND_IN_INTERVAL 5
#define PER_KIND_IN_TOTALS 10

static void finding_clear(void *finding)
{
	label_unref(((struct finding *)finding)->text);
}

GArray *findings_new_list(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct finding));

	g_array_set_clear_func(list, finding_clear);
	return list;
}

/* Keeps the list worst first, with at most `per_kind` of a kind. */
static void keep(GArray *list, struct finding finding, unsigned int per_kind)
{
	guint place = 0, of_kind = 0;

	for (guint i = 0; i < list->len; i++) {
		const struct finding *other = &g_array_index(list, struct finding, i);
		bool same_kind = !strcmp(other->kind, finding.kind);

		if (other->weight >= finding.weight) {
			if (same_kind && (other->about == finding.about || ++of_kind == per_kind))
				return;
			place++;
		} else if (same_kind && (other->about == finding.about || ++of_kind >= per_kind)) {
			g_array_remove_index(list, i--);
		}
	}
	label_ref(finding.text);
	g_array_insert_val(list, place, finding);
}

void inquiry_find(struct inquiry *inquiry, const char *kind, const struct actor *victim,
		  uint64_t about, double weight, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);

	struct finding finding = { kind, victim ? *victim : actor_none(), about, weight,
				   label_new(text) };

	keep(inquiry->findings, finding, PER_KIND_IN_INTERVAL);
	label_unref(finding.text);
}

struct actor_text actor_text(const struct actor *actor)
{
	struct actor_text out;
	const char *name = actor->name[0] ? actor->name : "a thread";

	if (actor->kind == ACTOR_THREAD && actor->tid != NO_ID)
		g_snprintf(out.text, sizeof(out.text), "%s (%d)", name, actor->tid);
	else if (actor->kind == ACTOR_IRQ && !g_str_has_prefix(name, "irq "))
		g_snprintf(out.text, sizeof(out.text), "irq %u %s", actor->id, name);
	else if (actor->kind == ACTOR_SOFTIRQ)
		g_snprintf(out.text, sizeof(out.text), "the %s softirq", name);
	else if (actor->kind == ACTOR_VECTOR)
		g_snprintf(out.text, sizeof(out.text), "the %s interrupt", name);
	else if (actor->kind == ACTOR_QUOTA)
		g_snprintf(out.text, sizeof(out.text), "the %s", name);
	else if (actor->kind == ACTOR_IDLE)
		g_strlcpy(out.text, "the CPU waking from idle", sizeof(out.text));
	else
		g_strlcpy(out.text, actor->kind == ACTOR_NONE ? "something unseen" : name,
			  sizeof(out.text));
	return out;
}

unsigned int inquiry_percent(const struct inquiry *inquiry, uint64_t ns)
{
	return (unsigned int)(100.0 * (double)ns / (double)MAX(inquiry->length_ns, 1) + 0.5);
}

void findings_set(struct snapshot *snapshot, const GArray *list)
{
	snapshot->finding_count = list->len;
	snapshot->findings = g_memdup2(list->data, list->len * sizeof(struct finding));
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		snapshot->bytes +=
			sizeof(struct finding) + strlen(label_ref(snapshot->findings[i].text));
}

void findings_make(struct snapshot *snapshot)
{
	g_autoptr(GArray) list = findings_new_list();
	struct inquiry inquiry = { snapshot, snapshot->end_ns - snapshot->start_ns, list };

	findings_of_scheduler(&inquiry);
	findings_of_machine(&inquiry);
	findings_set(snapshot, list);
}

void findings_keep_worst(GArray *list, const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		keep(list, snapshot->findings[i], PER_KIND_IN_TOTALS);
}
