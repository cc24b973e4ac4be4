/* SPDX-License-Identifier: MIT */
#include "findings/drafts.h"

#include <string.h>

#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"
#include "state/public/callstack.h"

GArray *drafts_new(void)
{
	GArray *drafts = g_array_new(false, false, sizeof(struct draft));

	g_array_set_clear_func(drafts, finding_clear);
	return drafts;
}

void drafts_append(GArray *drafts, const struct draft *draft)
{
	finding_hold(&draft->finding);
	g_array_append_vals(drafts, draft, 1);
}

/* ---- What rules report ---- */

/* Fills in what the rule left out. For a disk, the cause is whoever kept it busy. */
static void take_from_stall(struct finding *finding, const struct stall *stall)
{
	finding->stall = stall_ref((struct stall *)stall);
	if (finding->subject.kind == ACTOR_NONE) {
		finding->subject = stall->victim;
		finding->process_id = stall->process_id;
		finding->pid = stall->pid;
	}
	if (!finding->duration_ns) {
		finding->start_ns = stall->start_ns;
		finding->duration_ns = stall->duration_ns;
		finding->ongoing = stall->ongoing;
	}
	if (!stall->wait_chain || finding->cause.kind != ACTOR_NONE)
		return;

	const struct wait_root *root = &stall->wait_chain->root;

	finding->cause = root->actor.kind == ACTOR_DISK && root->behind.kind != ACTOR_NONE
				 ? root->behind
				 : root->actor;
	finding->cause_process_id = root->process_id;
	finding->cause_pid = root->pid;
	/* Behind a disk, an address or an unknown root, the last waiter is the place to look. */
	const struct callstack *stack =
		root->actor.kind == ACTOR_DISK || root->actor.kind == ACTOR_NONE
			? stall->wait_chain->links[stall->wait_chain->length - 1].stack
			: root->stack;

	if (!finding->function)
		finding->function = label_ref(function_worth_naming(stack));
	if (stack && stack->hint && callstack_own_frame(stack)->unnamed) {
		g_autofree char *hint = g_strjoin(" ", finding->hint ?: "", stack->hint, NULL);

		label_take(&finding->hint, label_new(g_strchug(hint)));
	}
}

static struct draft draft_of(const struct finding_ctx *ctx, const struct finding_facts *facts,
			     char *text)
{
	struct draft draft = {
		.finding = { .kind = ctx->rule->kind,
			     .subject = facts->victim ? *facts->victim : actor_none(),
			     .process_id = facts->process_id,
			     .pid = facts->process_id ? facts->pid : NO_ID,
			     .cause = facts->cause ? *facts->cause : actor_none(),
			     .cause_process_id = facts->cause_process_id,
			     .cause_pid = facts->cause_process_id ? facts->cause_pid : NO_ID,
			     .ongoing = facts->ongoing,
			     .merely_busy = ctx->rule->merely_busy,
			     .start_ns = facts->start_ns,
			     .duration_ns = facts->duration_ns,
			     .lost_ns = facts->lost_ns,
			     .text = label_new(text),
			     .function = label_new(facts->function),
			     .hint = label_new(facts->hint ?: ctx->rule->hint) },
		.rule = ctx->rule,
		.key = hash_mix(facts->about, hash_text(ctx->rule->kind)),
		.new_lost_ns = facts->lost_ns,
		.counts_victims = facts->victims,
	};
	struct finding *finding = &draft.finding;

	g_free(text);
	if (facts->stall)
		take_from_stall(finding, facts->stall);
	if (!finding->duration_ns) {
		finding->start_ns = ctx->snapshot->start_ns;
		finding->duration_ns = ctx->length_ns;
		finding->ongoing = true;
	} else if (!facts->lost_ns) {
		finding->lost_ns = finding->duration_ns;
		draft.new_lost_ns =
			finding_end_ns(finding) -
			CLAMP(ctx->snapshot->start_ns, finding->start_ns, finding_end_ns(finding));
	}
	finding->victims = facts->victims ?: finding->subject.kind != ACTOR_NONE;
	draft.severity = finding->lost_ns ?: facts->size;
	return draft;
}

void finding_report(struct finding_ctx *ctx, const struct finding_facts *facts, const char *format,
		    ...)
{
	va_list args;

	va_start(args, format);
	struct draft draft = draft_of(ctx, facts, g_strdup_vprintf(format, args));
	va_end(args);

	g_array_append_val(ctx->drafts, draft);
}

static bool names_all_victims(const struct root_cause *cause, const char *text)
{
	const struct wait_chain *chain = cause->worst->wait_chain;

	if (cause->evidence == WAIT_DEADLOCK)
		return cause->victims == chain->length &&
		       actor_equal(&chain->links->thread, &chain->root.actor);
	return cause->evidence == WAIT_PAUSE || g_str_has_prefix(text, victims_text(cause).text);
}

void finding_report_cause(struct finding_ctx *ctx, const struct root_cause *cause, const char *hint,
			  const char *format, ...)
{
	const struct finding_facts facts = { .lost_ns = cause->of_root.held_ns,
					     .victims = cause->of_root.victims,
					     .hint = hint,
					     .start_ns = cause->start_ns,
					     .duration_ns = cause->end_ns - cause->start_ns,
					     .ongoing = cause->ongoing,
					     .stall = cause->worst };
	va_list args;

	va_start(args, format);
	struct draft draft = draft_of(ctx, &facts, g_strdup_vprintf(format, args));
	va_end(args);

	draft.key = cause->key;
	draft.new_lost_ns = cause->of_root.lost_ns;
	draft.each_ns = cause->held_ns / MAX(cause->victims, 1);
	draft.severity = cause->worst->duration_ns;
	draft.distance = cause->distance;
	draft.counts_victims =
		cause->victims == facts.victims && names_all_victims(cause, draft.finding.text);
	g_array_append_val(ctx->drafts, draft);
}

/* ---- One finding for each root cause ---- */

/*
 * Which of two drafts with one root explains it better: that which is nearer to the root, then that
 * with more specific evidence than a late reply, unless it covers only a little of the trouble.
 */
static bool explains_better(const struct draft *draft, const struct draft *other)
{
	if (!draft->distance || !other->distance)
		return draft->severity > other->severity;

	uint64_t ns = MAX(draft->severity, draft->each_ns);
	uint64_t other_ns = MAX(other->severity, other->each_ns);
	bool late_reply = draft->rule->evidence == WAIT_REPLY;

	if (ns < other_ns / 2 || other_ns < ns / 2)
		return ns > other_ns;
	if (draft->distance != other->distance)
		return draft->distance < other->distance;
	if (late_reply != (other->rule->evidence == WAIT_REPLY))
		return !late_reply;
	return ns >= other_ns;
}

/* Makes `into` the finding that both drafts are, and leaves in `from` what is to be dropped. */
static void combine(struct draft *into, struct draft *from, bool new_victims)
{
	struct finding *sum = &into->finding;
	/* Each draft of a root cause has the sums of its whole root already. */
	bool adds = !into->distance;
	uint32_t victims = adds && new_victims ? sum->victims + from->finding.victims
					       : MAX(sum->victims, from->finding.victims);
	uint64_t lost_ns = sum->lost_ns + (adds ? from->finding.lost_ns : 0);
	uint64_t new_lost_ns = into->new_lost_ns + (adds ? from->new_lost_ns : 0);
	uint64_t start_ns = MIN(sum->start_ns, from->finding.start_ns);
	uint64_t end_ns = MAX(finding_end_ns(sum), finding_end_ns(&from->finding));
	bool ongoing = sum->ongoing || from->finding.ongoing;

	if (explains_better(from, into)) {
		struct draft worse = *into;

		*into = *from;
		*from = worse;
	}
	into->counts_victims &= victims == sum->victims;
	into->new_lost_ns = new_lost_ns;
	sum->victims = victims;
	sum->lost_ns = lost_ns;
	sum->start_ns = start_ns;
	sum->duration_ns = end_ns - start_ns;
	sum->ongoing = ongoing;
}

static int by_key_and_victim(const void *a, const void *b)
{
	const struct draft *x = a, *y = b;

	return COMPARE(x->key, y->key) ?: COMPARE(x->finding.subject.id, y->finding.subject.id);
}

void drafts_merge(GArray *drafts)
{
	g_autoptr(GArray) sorted = drafts_new();
	gsize count;
	g_autofree struct draft *all = g_array_steal(drafts, &count);
	uint32_t last_victim = 0;

	g_array_append_vals(sorted, all, count);
	g_array_sort(sorted, by_key_and_victim);
	for (guint i = 0; i < sorted->len; i++) {
		struct draft *draft = drafts_at(sorted, i);
		uint32_t victim = draft->finding.subject.id;

		if (i && drafts_at(drafts, drafts->len - 1)->key == draft->key)
			combine(drafts_at(drafts, drafts->len - 1), draft, victim != last_victim);
		else
			drafts_append(drafts, draft);
		last_victim = victim;
	}
}

static bool is_same_cause(const struct finding *a, const struct finding *b)
{
	if (a->cause.kind == ACTOR_COMMAND || b->cause.kind == ACTOR_COMMAND)
		return !strcmp(a->cause.name, b->cause.name);
	return a->cause.kind == ACTOR_THREAD && actor_equal(&a->cause, &b->cause);
}

static bool restates(const struct draft *draft, const struct draft *other)
{
	const struct finding *own = &draft->finding;

	if (other->rule->merely_busy || other->rule->yields)
		return false;
	if (draft->rule->merely_busy)
		return is_same_cause(own, &other->finding) ||
		       (own->cause.kind == ACTOR_NONE && own->subject.kind == ACTOR_THREAD &&
			actor_equal(&own->subject, &other->finding.cause));
	return (own->stall && own->stall == other->finding.stall) ||
	       (is_same_cause(own, &other->finding) && own->lost_ns <= other->finding.lost_ns);
}

void drafts_drop_restated(GArray *drafts)
{
	for (guint i = drafts->len; i--;) {
		const struct draft *draft = drafts_at(drafts, i);

		for (guint j = 0;
		     (draft->rule->merely_busy || draft->rule->yields) && j < drafts->len; j++) {
			if (restates(draft, drafts_at(drafts, j))) {
				g_array_remove_index(drafts, i);
				break;
			}
		}
	}
}

static int worst_first(const void *a, const void *b)
{
	const struct draft *x = a, *y = b;

	return COMPARE(y->rule->comes_first, x->rule->comes_first)
		       ?: COMPARE(x->rule->merely_busy, y->rule->merely_busy)
		       ?: COMPARE(y->finding.lost_ns, x->finding.lost_ns)
		       ?: COMPARE(y->severity, x->severity) ?: COMPARE(x->rule, y->rule);
}

unsigned int drafts_rank(GArray *drafts, unsigned int per_kind)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	guint kept = 0, all = drafts->len;

	g_array_sort(drafts, worst_first);
	for (guint i = 0; i < all; i++) {
		struct draft draft = *drafts_at(drafts, i);
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, draft.rule));

		if (count == per_kind)
			continue;
		g_hash_table_insert(counts, (void *)draft.rule, GSIZE_TO_POINTER(count + 1));
		*drafts_at(drafts, i) = *drafts_at(drafts, kept);
		*drafts_at(drafts, kept++) = draft;
	}
	g_array_set_size(drafts, kept);
	return all - kept;
}
