/* SPDX-License-Identifier: MIT */
#include "findings/findings.h"

#include <string.h>

#include "base/label.h"
#include "findings/rules.h"

#define PER_KIND_IN_INTERVAL 5
#define PER_KIND_IN_TOTALS 10

struct findings {
	GPtrArray *rules;
	GArray *worst; /* struct finding */
	uint64_t left_out;
};

static GArray *new_list(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct finding));

	g_array_set_clear_func(list, finding_clear);
	return list;
}

/*
 * Inserts a finding into a list that is sorted by weight, and has at most `per_kind` of a kind.
 * Returns whether that limit pushed a finding out, or kept this one out.
 */
static bool keep(GArray *list, struct finding finding, unsigned int per_kind)
{
	guint place = 0, of_kind = 0;
	bool dropped = false;

	for (guint i = 0; i < list->len; i++) {
		const struct finding *other = &g_array_index(list, struct finding, i);
		bool same_kind = !strcmp(other->kind, finding.kind);

		if (other->lost_ns >= finding.lost_ns) {
			if (same_kind && (other->id == finding.id || ++of_kind == per_kind))
				return other->id != finding.id;
			place++;
		} else if (same_kind && (other->id == finding.id || ++of_kind >= per_kind)) {
			dropped |= other->id != finding.id;
			g_array_remove_index(list, i--);
		}
	}
	label_ref(finding.text);
	g_array_insert_val(list, place, finding);
	return dropped;
}

void finding_add(struct finding_ctx *ctx, const struct actor *victim, uint64_t about, double weight,
		 const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);

	struct finding finding = { .kind = ctx->rule->kind,
				   .subject = victim ? *victim : actor_none(),
				   .id = about,
				   .lost_ns = (uint64_t)weight,
				   .text = label_new(text) };

	((struct snapshot *)ctx->snapshot)->left_out[LEFT_OUT_FINDINGS] +=
		keep(ctx->drafts, finding, PER_KIND_IN_INTERVAL);
	label_unref(finding.text);
}

void finding_report(struct finding_ctx *ctx, const struct finding_facts *facts, const char *format,
		    ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);

	finding_add(ctx, facts->victim, facts->about, (double)facts->lost_ns, "%s", text);
}

void finding_report_cause(struct finding_ctx *ctx, const struct root_cause *cause,
			  const char *hint G_GNUC_UNUSED, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);

	finding_add(ctx, &cause->worst->victim, cause->key, (double)cause->lost_ns, "%s", text);
}

static void run_rule(struct finding_ctx *ctx)
{
	const struct finding_rule *rule = ctx->rule;
	const struct snapshot *snapshot = ctx->snapshot;

	for (uint32_t i = 0; rule->on_stall && i < snapshot->stall_count; i++)
		if (snapshot->stalls[i]->selected)
			rule->on_stall(ctx, snapshot->stalls[i]);
	for (uint32_t i = 0; rule->on_thread && i < snapshot->record_count; i++)
		if (snapshot->records[i]->identity.selected)
			rule->on_thread(ctx, snapshot->records[i]);
	for (uint32_t i = 0; rule->on_cpu && i < snapshot->cpu_count; i++)
		if (ctx->length_ns >= SHARE_MIN_INTERVAL_NS)
			rule->on_cpu(ctx, &snapshot->cpus[i]);
	for (uint32_t i = 0; rule->on_disk && i < snapshot->disk_count; i++)
		rule->on_disk(ctx, &snapshot->disks[i]);
	if (rule->on_interval)
		rule->on_interval(ctx);
}

static void copy_to_snapshot(struct snapshot *snapshot, const GArray *list)
{
	snapshot->finding_count = list->len;
	snapshot->findings = g_memdup2(list->data, list->len * sizeof(struct finding));
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		snapshot->bytes +=
			sizeof(struct finding) + strlen(label_ref(snapshot->findings[i].text));
}

struct findings *findings_new(void)
{
	struct findings *findings = g_new(struct findings, 1);

	*findings = (struct findings){ finding_rules(), new_list(), 0 };
	return findings;
}

void findings_free(struct findings *findings)
{
	g_ptr_array_unref(findings->rules);
	g_array_unref(findings->worst);
	g_free(findings);
}

struct snapshot *findings_examine(struct findings *findings, struct snapshot *snapshot)
{
	g_autoptr(GArray) list = new_list();
	struct finding_ctx ctx = { .snapshot = snapshot,
				   .length_ns = snapshot->end_ns - snapshot->start_ns,
				   .drafts = list };

	for (guint i = 0; i < findings->rules->len; i++) {
		ctx.rule = findings->rules->pdata[i];
		run_rule(&ctx);
	}
	findings->left_out += snapshot->left_out[LEFT_OUT_FINDINGS];
	copy_to_snapshot(snapshot, list);
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		findings->left_out +=
			keep(findings->worst, snapshot->findings[i], PER_KIND_IN_TOTALS);
	return snapshot;
}

struct snapshot *findings_summarize(const struct findings *findings, struct snapshot *snapshot)
{
	copy_to_snapshot(snapshot, findings->worst);
	snapshot->left_out[LEFT_OUT_FINDINGS] = findings->left_out;
	return snapshot;
}
