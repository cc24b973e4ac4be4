/* SPDX-License-Identifier: MIT */
#include "findings/findings.h"

#include <string.h>

#include "base/label.h"
#include "findings/drafts.h"
#include "findings/rule_set.h"
#include "state/public/finding_log.h"

#define PER_KIND_IN_INTERVAL 5
#define PER_KIND_IN_TOTALS 10
/* Of one kind, this many are followed from each interval to the next, shown or not. */
#define PER_KIND_FOLLOWED 32
/* In the log, a finding that comes again within this time stays one entry. */
#define REPEAT_NS (60 * NS_PER_S)

struct findings {
	struct rule_set *defaults;
	const struct rule_set *rules;
	GArray *previous; /* struct draft: those of the last interval */
	GArray *worst; /* struct draft: one for each id, for the totals */
	uint64_t left_out;
	GPtrArray *entries; /* struct logged_finding: those of `log` */
	struct finding_log *log;
	uint64_t logged; /* how many entries there have been */
};

struct findings *findings_new(void)
{
	struct findings *findings = g_new0(struct findings, 1);

	findings->rules = findings->defaults = rule_set_new();
	findings->previous = drafts_new();
	findings->worst = drafts_new();
	findings->entries = g_ptr_array_new_with_free_func(logged_finding_unref);
	return findings;
}

void findings_free(struct findings *findings)
{
	g_array_unref(findings->previous);
	g_array_unref(findings->worst);
	g_ptr_array_unref(findings->entries);
	finding_log_unref(findings->log);
	rule_set_free(findings->defaults);
	g_free(findings);
}

void findings_use_rules(struct findings *findings, const struct rule_set *rules)
{
	findings->rules = rules ?: findings->defaults;
}

static void run_rule(struct finding_ctx *ctx)
{
	const struct finding_rule *rule = ctx->rule;
	const struct snapshot *snapshot = ctx->snapshot;

	for (uint32_t i = 0; rule->on_cause && i < snapshot->cause_count; i++)
		if (snapshot->causes[i].evidence == rule->evidence)
			rule->on_cause(ctx, &snapshot->causes[i]);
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

/* A wait's root may be known only once the wait has ended, which gives its finding another key. */
static bool is_same_trouble(const struct draft *earlier, const struct draft *draft)
{
	const struct stall *before = earlier->finding.stall, *now = draft->finding.stall;

	/* A thread that stays starved may be so behind one command and then another. */
	if (draft->rule->sustained_ns && draft->rule == earlier->rule)
		return draft->finding.subject.kind == ACTOR_THREAD &&
		       actor_equal(&draft->finding.subject, &earlier->finding.subject);
	if (!earlier->finding.ongoing || !before || !now ||
	    draft->finding.start_ns >= finding_end_ns(&earlier->finding))
		return false;
	if (actor_equal(&before->victim, &now->victim) &&
	    now->start_ns < finding_end_ns(&earlier->finding))
		return before->kind == now->kind;
	return earlier->distance && draft->distance && before->wait_chain->links->object &&
	       before->wait_chain->links->object == now->wait_chain->links->object;
}

static void continue_from(struct draft *draft, const struct draft *earlier)
{
	struct finding *finding = &draft->finding;
	uint64_t end_ns = finding_end_ns(finding);

	finding->id = earlier->finding.id;
	if (!earlier->finding.ongoing && finding->start_ns >= finding_end_ns(&earlier->finding))
		return;
	finding->start_ns = MIN(finding->start_ns, earlier->finding.start_ns);
	finding->duration_ns = end_ns - finding->start_ns;
	finding->lost_ns = MAX(finding->lost_ns, earlier->finding.lost_ns + draft->new_lost_ns);
	draft->new_lost_ns = finding->lost_ns - earlier->finding.lost_ns;
	draft->continues = true;
}

/* Gives each draft its id. One that goes on from the last interval keeps its id and its start. */
static void continue_earlier(GArray *previous, GArray *drafts)
{
	for (int by_key = true; by_key >= false; by_key--) {
		for (guint i = 0; i < drafts->len; i++) {
			struct draft *draft = drafts_at(drafts, i);

			for (guint j = 0; !draft->finding.id && j < previous->len; j++) {
				const struct draft *earlier = drafts_at(previous, j);

				if (by_key ? earlier->key != draft->key
					   : !is_same_trouble(earlier, draft))
					continue;
				continue_from(draft, earlier);
				g_array_remove_index(previous, j);
			}
		}
	}
	for (guint i = 0; i < drafts->len; i++) {
		struct draft *draft = drafts_at(drafts, i);

		/* The key may be the id that another draft has inherited. */
		for (guint j = 0; !draft->finding.id && j < drafts->len; j++)
			if (drafts_at(drafts, j)->finding.id == draft->key)
				draft->finding.id = ~draft->key;
		if (!draft->finding.id)
			draft->finding.id = draft->key;
	}
}

/* Many rules know a thread but not its process. */
static void find_process(const struct snapshot *snapshot, const struct actor *thread,
			 uint32_t *process_id, int32_t *pid)
{
	for (uint32_t i = 0;
	     thread->kind == ACTOR_THREAD && !*process_id && i < snapshot->record_count; i++) {
		const struct thread_identity *identity = &snapshot->records[i]->identity;

		if (identity->self.id == thread->id) {
			*process_id = identity->process_id;
			*pid = identity->pid;
		}
	}
}

static void complete(const struct snapshot *snapshot, struct draft *draft)
{
	struct finding *finding = &draft->finding;

	find_process(snapshot, &finding->subject, &finding->process_id, &finding->pid);
	find_process(snapshot, &finding->cause, &finding->cause_process_id, &finding->cause_pid);
	if (finding->victims < 2 || draft->counts_victims)
		return;

	g_autofree char *text = g_strdup_printf("%s; %u threads were held up in all", finding->text,
						finding->victims);

	label_take(&finding->text, label_new(text));
}

/* A stack may come only some intervals after its wait, and is worth more than a little length. */
static bool replaces(const struct draft *draft, const struct finding *kept, uint64_t severity)
{
	const struct finding *finding = &draft->finding;

	if (!actor_equal(&finding->cause, &kept->cause) || !finding->function == !kept->function)
		return draft->severity >= severity;
	return finding->function ? draft->severity >= severity / 2 : draft->severity / 2 > severity;
}

/*
 * Adds a draft to what is kept of its finding: the text and times of its worst moment, and all the
 * time that it has lost. Returns whether this is its worst moment.
 */
static bool accumulate(struct finding *kept, uint64_t severity, const struct draft *draft)
{
	const struct finding *finding = &draft->finding;
	uint64_t lost_ns =
		kept->lost_ns + (draft->continues ? draft->new_lost_ns : finding->lost_ns);
	uint32_t victims = MAX(kept->victims, finding->victims);
	bool same_time = draft->continues && finding->start_ns <= kept->start_ns;
	bool worst = replaces(draft, kept, severity);

	if (worst) {
		finding_hold(finding);
		finding_clear(kept);
		*kept = *finding;
	} else if (same_time) {
		kept->start_ns = finding->start_ns;
		kept->duration_ns = finding->duration_ns;
	}
	kept->ongoing = finding->ongoing;
	kept->lost_ns = lost_ns;
	kept->victims = victims;
	return worst;
}

static void add_to_totals(GArray *worst, const struct draft *draft)
{
	for (guint i = 0; i < worst->len; i++) {
		struct draft *kept = drafts_at(worst, i);

		if (kept->finding.id != draft->finding.id)
			continue;
		if (accumulate(&kept->finding, kept->severity, draft)) {
			struct finding sum = kept->finding;

			*kept = *draft;
			kept->finding = sum;
		}
		return;
	}
	drafts_append(worst, draft);
}

/* Takes the entry that the draft goes on with or repeats out of `earlier`, and returns its
 * successor. */
static struct logged_finding *log_draft(struct findings *findings, GPtrArray *earlier,
					const struct draft *draft, uint64_t now_ns)
{
	for (guint i = 0; i < earlier->len; i++) {
		const struct logged_finding *old = earlier->pdata[i];

		if (old->finding.id != draft->finding.id ||
		    (!draft->continues && now_ns - old->last_ns > REPEAT_NS))
			continue;

		struct logged_finding *entry = logged_finding_new(old);

		g_ptr_array_remove_index(earlier, i);
		if (accumulate(&entry->finding, entry->severity, draft)) {
			entry->severity = draft->severity;
			entry->worst_ns = now_ns;
		}
		entry->last_ns = now_ns;
		entry->times += !draft->continues;
		return entry;
	}
	return logged_finding_new(&(struct logged_finding){ draft->finding, ++findings->logged,
							    now_ns, now_ns, draft->severity, 1 });
}

static void update_log(struct findings *findings, const GArray *shown, struct snapshot *snapshot)
{
	GPtrArray *entries = findings->entries;
	bool changed = shown->len;

	for (guint i = 0; i < entries->len; i++) {
		struct logged_finding *old = entries->pdata[i];

		if (!old->finding.ongoing)
			continue;
		entries->pdata[i] = logged_finding_new(old);
		((struct logged_finding *)entries->pdata[i])->finding.ongoing = false;
		logged_finding_unref(old);
		changed = true;
	}
	for (guint i = shown->len; i--;)
		g_ptr_array_insert(
			entries, 0,
			log_draft(findings, entries, drafts_at(shown, i), snapshot->end_ns));
	if (changed) {
		g_ptr_array_set_size(entries, (gint)MIN(entries->len, FINDING_LOG_LIMIT));
		finding_log_unref(findings->log);
		findings->log =
			finding_log_new((struct logged_finding **)entries->pdata, entries->len);
		snapshot->bytes +=
			entries->len * sizeof(void *) + shown->len * sizeof(struct logged_finding);
	}
	snapshot->finding_log = finding_log_ref(findings->log);
}

static void copy_to_snapshot(struct snapshot *snapshot, const GArray *drafts)
{
	snapshot->finding_count = drafts->len;
	snapshot->findings = g_new(struct finding, drafts->len);
	for (guint i = 0; i < drafts->len; i++) {
		snapshot->findings[i] = drafts_at(drafts, i)->finding;
		finding_hold(&snapshot->findings[i]);
		snapshot->bytes += sizeof(struct finding) + 2 * strlen(snapshot->findings[i].text);
	}
}

struct snapshot *findings_examine(struct findings *findings, struct snapshot *snapshot)
{
	g_autoptr(GArray) shown = drafts_new();
	GArray *drafts = drafts_new();
	struct finding_ctx ctx = { .snapshot = snapshot,
				   .length_ns = snapshot->end_ns - snapshot->start_ns,
				   .drafts = drafts };

	for (guint i = 0; i < findings->rules->count; i++) {
		ctx.rule = &findings->rules->rules[i];
		if (!(findings->rules->muted >> i & 1))
			run_rule(&ctx);
	}
	drafts_merge(drafts);

	uint64_t left_out = drafts_rank(drafts, PER_KIND_FOLLOWED);

	continue_earlier(findings->previous, drafts);
	for (guint i = 0; i < drafts->len; i++)
		if (drafts_at(drafts, i)->finding.duration_ns >=
		    drafts_at(drafts, i)->rule->sustained_ns)
			drafts_append(shown, drafts_at(drafts, i));
	g_array_unref(findings->previous);
	findings->previous = drafts;
	drafts_drop_restated(shown);
	left_out += drafts_rank(shown, PER_KIND_IN_INTERVAL);

	for (guint i = 0; i < findings->worst->len; i++)
		drafts_at(findings->worst, i)->finding.ongoing = false;
	for (guint i = 0; i < shown->len; i++) {
		complete(snapshot, drafts_at(shown, i));
		add_to_totals(findings->worst, drafts_at(shown, i));
	}
	findings->left_out += left_out + drafts_rank(findings->worst, PER_KIND_IN_TOTALS);
	update_log(findings, shown, snapshot);
	copy_to_snapshot(snapshot, shown);
	snapshot->left_out[LEFT_OUT_FINDINGS] = left_out;
	snapshot->muted_rules = findings->rules->muted;
	return snapshot;
}

struct snapshot *findings_summarize(const struct findings *findings, struct snapshot *snapshot)
{
	g_autoptr(GArray) shown = drafts_new();

	for (guint i = 0; i < findings->worst->len; i++)
		drafts_append(shown, drafts_at(findings->worst, i));
	/*
	 * An interval at the start or the end of some trouble may have had only a lesser finding.
	 */
	drafts_drop_restated(shown);
	copy_to_snapshot(snapshot, shown);
	snapshot->finding_log = finding_log_ref(findings->log);
	snapshot->left_out[LEFT_OUT_FINDINGS] = findings->left_out;
	snapshot->muted_rules = findings->rules->muted;
	return snapshot;
}
