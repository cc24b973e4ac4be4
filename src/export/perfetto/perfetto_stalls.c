/* SPDX-License-Identifier: MIT */
/* What the state machine and the rules have found: stalls as slices, and findings as markers. */
#include "export/perfetto/perfetto_internal.h"
#include "state/public/wait_chain.h"

static void add_root(struct open_packet slice, const struct wait_root *root)
{
	g_autoptr(GString) stack = g_string_new(NULL);

	if (root->kind == ROOT_UNKNOWN)
		return;
	track_event_add_text(slice, "root", *root->actor.name ? root->actor.name : root->name);
	if (root->actor.kind == ACTOR_THREAD && root->actor.tid != NO_ID)
		track_event_add_number(slice, "root_tid", root->actor.tid);
	track_event_add_text(slice, "root_function", callstack_function(root->stack));
	for (uint32_t i = 0; root->stack && i < root->stack->depth; i++)
		g_string_append_printf(stack, "%s%s", i ? " < " : "",
				       root->stack->frames[i]->function);
	track_event_add_text(slice, "root_stack", stack->len ? stack->str : NULL);
}

/* One thread's stalls can overlap without nesting, so each gets a track, all with one name. */
static void add_stall(struct perfetto *perfetto, const struct stall *stall)
{
	const struct perfetto_thread *victim =
		perfetto_thread_of_actor(perfetto, &stall->victim, stall->pid);
	const struct wait_chain *chain = stall->wait_chain;
	uint64_t track = perfetto_new_track(perfetto);
	uint64_t start_ns = MAX(stall->start_ns, perfetto->begin_ns);
	/* Many short waits that count as one stall have no one place in time. */
	bool is_sum = stall->waits > 1;
	g_autofree char *name = g_strconcat("stall: ", stall_kind_name(stall->kind), NULL);

	track_add(perfetto->out, start_ns, track, victim->track, "Stalls", false);

	struct open_packet slice = track_event_begin(
		perfetto->out, start_ns, track, is_sum ? TRACK_INSTANT : TRACK_SLICE_BEGIN, name);

	if (is_sum) {
		track_event_add_number(slice, "waits", stall->waits);
		track_event_add_number(slice, "total_ns", (int64_t)stall->duration_ns);
	}
	if (stall->culprit_count && *stall->culprits->by.name)
		track_event_add_text(slice, "culprit", stall->culprits->by.name);
	track_event_add_text(slice, "file", stall->file);
	if (chain) {
		track_event_add_text(slice, "function", callstack_function(chain->links->stack));
		add_root(slice, &chain->root);
		track_event_add_stack(slice, chain->links->stack);
	}
	packet_end(slice);
	if (!is_sum && !stall->ongoing)
		track_end_slice(perfetto->out, MAX(stall->start_ns + stall->duration_ns, start_ns),
				track);
}

void perfetto_add_stalls(struct perfetto *perfetto, const struct snapshot *snapshot, bool ongoing)
{
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];

		if (stall->selected && stall->ongoing == ongoing &&
		    stall->victim.kind == ACTOR_THREAD)
			add_stall(perfetto, stall);
	}
}

/* A finding that goes on gets one more marker only when it ends, to say how it turned out. */
static bool is_news(const struct snapshot *earlier, const struct finding *finding)
{
	for (uint32_t i = 0; finding->ongoing && earlier && i < earlier->finding_count; i++)
		if (earlier->findings[i].id == finding->id && earlier->findings[i].ongoing)
			return false;
	return true;
}

void perfetto_add_findings(struct perfetto *perfetto, const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->finding_count; i++) {
		const struct finding *finding = &snapshot->findings[i];

		if (!is_news(perfetto->last_interval, finding))
			continue;

		struct open_packet marker =
			track_event_begin(perfetto->out, MAX(finding->start_ns, perfetto->begin_ns),
					  perfetto->findings_track, TRACK_INSTANT, finding->text);

		track_event_add_text(marker, "kind", finding->kind);
		track_event_add_text(marker, "function", finding->function);
		track_event_add_text(marker, "hint", finding->hint);
		packet_end(marker);
	}
}

void perfetto_add_marker(struct perfetto *perfetto, const char *name)
{
	packet_end(track_event_begin(perfetto->out, perfetto->now_ns, perfetto->findings_track,
				     TRACK_INSTANT, name));
}
