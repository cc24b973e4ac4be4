/* SPDX-License-Identifier: MIT */
#include "views/tables/chain_tables.h"

#include "base/hash.h"
#include "state/public/wait_chain.h"
#include "views/profile/frame_columns.h"

/* ---- The links ---- */

#define LINK(getter, member) READ(getter, struct wait_link, member)

static GETTER(get_evidence)
{
	return value_text(wait_evidence_name(((const struct wait_link *)row->data)->evidence));
}

static GETTER(get_link_function)
{
	return value_text(callstack_function(((const struct wait_link *)row->data)->stack));
}

static const struct column link_columns[] = {
	TID_COLUMN("The thread that waited"),
	PID_COLUMN,
	COMM_COLUMN("The thread's name"),
	COLUMN("evidence", "EVIDENCE", UNIT_TEXT,
	       "What shows that it was held up: lock, kernel-lock, pause, reply, unread, write, accept, connect, rhythm, waker or stopped",
	       .get = get_evidence),
	COLUMN("on", "ON", UNIT_TEXT, "The lock, address or file that it waited on",
	       LINK(get_text, on), .flags = COLUMN_GROWS, .drop = 2),
	COLUMN("function", "FUNCTION", UNIT_TEXT, "The function that it waited in",
	       .get = get_link_function, .flags = COLUMN_GROWS, .drop = 1),
	{ 0 },
};

static void expand_links(struct rows *rows, const struct row *parent)
{
	const struct wait_chain *chain = parent->stall->wait_chain;

	for (uint8_t i = 0; chain && i < chain->length; i++) {
		const struct wait_link *link = &chain->links[i];
		struct row *row = rows_add(rows, hash_mix(parent->id, i), link);

		row_set_process(row, link->process_id, link->pid, NULL);
		row_set_actor(row, &link->thread);
	}
}

static const struct table table_links = {
	.name = "links",
	.help = "thread between a stall's victim and its root, the victim first",
	.columns = COLUMN_SETS(link_columns),
	.brief = "tid comm evidence on function",
	.parent = &table_stalls,
	.expand = expand_links,
	.summary = "comm evidence",
};

/* ---- The root ---- */

static GETTER(get_root_kind)
{
	return value_text(wait_root_kind_name(row->data));
}

static GETTER(get_root_name)
{
	const struct wait_root *root = row->data;

	return value_text(root->kind == ROOT_ADDRESS ? root->name : row->name);
}

static GETTER(get_root_state)
{
	return value_text(wait_root_state_name(row->data));
}

static GETTER(get_root_function)
{
	return value_text(callstack_function(((const struct wait_root *)row->data)->stack));
}

static GETTER(get_root_behind)
{
	return value_text(actor_label(&((const struct wait_root *)row->data)->behind));
}

static void expand_root_frames(struct rows *rows, const struct row *parent)
{
	frames_expand(rows, parent->id, ((const struct wait_root *)parent->data)->stack);
}

static const struct table table_root, table_root_frames;

static const struct column root_columns[] = {
	COLUMN("kind", "KIND", UNIT_TEXT,
	       "thread, deadlock, address, command, disk, throttled, irq, softirq, idle-exit or unknown",
	       .get = get_root_kind, .width = 8),
	TID_COLUMN("Its id, if it is a thread"),
	PID_COLUMN,
	COLUMN("name", "NAME", UNIT_TEXT, "Its name, or the address", .get = get_root_name),
	COLUMN("state", "STATE", UNIT_TEXT,
	       "What the thread did for most of the stall: running, waiting, sleeping, blocked or stopped",
	       .get = get_root_state, .width = 8),
	COLUMN("function", "FUNCTION", UNIT_TEXT, "The function that it was in",
	       .get = get_root_function, .flags = COLUMN_GROWS),
	COLUMN("behind", "BEHIND", UNIT_TEXT, "Who had its CPU or its disk, or stopped it",
	       .get = get_root_behind, .drop = 1),
	COLUMN("frames", "STACK", UNIT_TREE, "Its stack, innermost first",
	       .nested = &table_root_frames, .flags = COLUMN_GROWS, .drop = 2),
	{ 0 },
};

static void expand_root(struct rows *rows, const struct row *parent)
{
	const struct wait_chain *chain = parent->stall->wait_chain;

	if (!chain)
		return;

	struct row *row = rows_add(rows, parent->id, &chain->root);

	if (chain->root.process_id)
		row_set_process(row, chain->root.process_id, chain->root.pid, NULL);
	row_set_actor(row, &chain->root.actor);
}

static const struct table table_root = {
	.name = "root",
	.help = "root of a stall",
	.columns = COLUMN_SETS(root_columns),
	.brief = "kind tid name state function",
	.parent = &table_stalls,
	.expand = expand_root,
	.summary = "name tid state function",
	.single = true,
};

static const struct table table_root_frames = {
	.name = "frames",
	.help = "frame of the root's stack, innermost first",
	.columns = COLUMN_SETS(frame_columns),
	.brief = "function binary",
	.parent = &table_root,
	.expand = expand_root_frames,
	.summary = "function",
};

/* ---- The stall's own columns ---- */

static void expand_frames(struct rows *rows, const struct row *parent)
{
	const struct wait_chain *chain = parent->stall->wait_chain;

	frames_expand(rows, parent->id, chain ? chain->links->stack : NULL);
}

static const struct table table_stall_frames = {
	.name = "frames",
	.help = "frame of the stack in which a thread stalled, innermost first",
	.columns = COLUMN_SETS(frame_columns),
	.brief = "function binary",
	.parent = &table_stalls,
	.expand = expand_frames,
	.summary = "function",
};

const struct column stall_chain_columns[] = {
	COLUMN("root", "ROOT", UNIT_TREE,
	       "Where the chain of waits ends, and what was going on there", .nested = &table_root,
	       .flags = COLUMN_GROWS, .drop = 2),
	COLUMN("links", "LINKS", UNIT_TREE, "The threads that waited, from the victim to the root",
	       .nested = &table_links, .flags = COLUMN_GROWS, .drop = 7),
	COLUMN("frames", "STACK", UNIT_TREE, "The victim's stack, innermost first",
	       .nested = &table_stall_frames, .flags = COLUMN_GROWS, .drop = 8),
	{ 0 },
};
