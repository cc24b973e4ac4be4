/* SPDX-License-Identifier: MIT */
#include "views/tui/process_tree.h"

/* A process with more ancestors becomes a root. That also breaks a cycle of reused ids. */
#define DEPTH_LIMIT 64

static uint64_t start_ns(const struct process_node *node)
{
	return node->row.group->representative->identity.start_ns;
}

static struct process_node *make_nodes(struct rows *rows)
{
	struct process_node *nodes = rows_alloc(rows, rows->count * sizeof(*nodes));

	for (uint32_t i = 0; i < rows->count; i++) {
		((struct thread_group *)rows->row[i].group)->node = &nodes[i];
		nodes[i].row = rows->row[i];
		nodes[i].subtotal = group_new_like(rows, rows->row[i].group);
	}
	return nodes;
}

/* The totals can have several processes with one pid, of which the newest gets the children. */
static void find_parents(struct process_node *nodes, uint32_t count)
{
	struct intmap by_pid = { 0 };

	for (struct process_node *node = nodes; node < nodes + count; node++) {
		const struct process_node *other = intmap_get(&by_pid, (uint32_t)node->row.pid);

		if (node->row.pid != NO_ID &&
		    (!other || other->row.process_id < node->row.process_id))
			intmap_put(&by_pid, (uint32_t)node->row.pid, node);
	}
	for (struct process_node *node = nodes; node < nodes + count; node++) {
		int32_t ppid = node->row.group->representative->identity.ppid;
		struct process_node *parent = intmap_get(&by_pid, (uint32_t)ppid);

		if (parent && node->row.process_id &&
		    (!node->row.exited || !start_ns(node) || start_ns(parent) <= start_ns(node)))
			node->parent = parent;
	}
	intmap_clear(&by_pid, NULL);
}

static void limit_depth(struct process_node *node)
{
	const struct process_node *ancestor = node->parent;

	for (int depth = 0; ancestor && depth < DEPTH_LIMIT; depth++)
		ancestor = ancestor->parent;
	if (ancestor)
		node->parent = NULL;
}

static void add_to_subtotals(struct rows *rows, struct process_node *node)
{
	for (struct process_node *sum = node; sum; sum = sum->parent) {
		group_add(rows, sum->subtotal, node->row.group);
		sum->descendants += sum != node;
	}
}

/* Links siblings in the order of the rows, and returns the first root. */
static struct process_node *link_siblings(const struct rows *rows)
{
	struct process_node *roots = NULL;

	for (uint32_t i = rows->count; i--;) {
		struct process_node *node = rows->row[i].group->node;
		struct process_node **first = node->parent ? &node->parent->first_child : &roots;

		node->next_sibling = *first;
		*first = node;
	}
	return roots;
}

static void append_rows(const struct screen *screen, struct rows *rows, struct process_node *node,
			GString *trunks)
{
	const struct glyphs *glyphs = screen->theme.glyphs;
	size_t length = trunks->len;

	for (; node; node = node->next_sibling) {
		struct row *row = &rows->row[rows->count++];

		*row = node->row;
		node->collapsed = node->descendants && intmap_get(&screen->collapsed, row->id);
		if (node->parent)
			g_string_append_printf(trunks, "%s ",
					       node->next_sibling ? glyphs->branch
								  : glyphs->last_branch);
		node->branches = rows_keep(rows, trunks->str);
		g_string_truncate(trunks, length);
		if (node->collapsed) {
			row->group = node->subtotal;
			row->fully_traced = !group_counter(
				row->group, offsetof(struct thread_counters, untraced_runs));
			continue;
		}
		if (node->parent)
			g_string_append_printf(trunks, "%s ",
					       node->next_sibling ? glyphs->edge : " ");
		append_rows(screen, rows, node->first_child, trunks);
		g_string_truncate(trunks, length);
	}
}

void process_tree_arrange(const struct screen *screen, struct rows *rows, const struct column *sort,
			  bool reverse)
{
	if (!rows->count)
		return;

	struct process_node *nodes = make_nodes(rows);
	g_autoptr(GString) trunks = g_string_new(NULL);

	find_parents(nodes, rows->count);
	for (uint32_t i = 0; i < rows->count; i++)
		limit_depth(&nodes[i]);
	for (uint32_t i = 0; i < rows->count; i++) {
		add_to_subtotals(rows, &nodes[i]);
		rows->row[i].group = nodes[i].subtotal;
	}
	rows_sort(rows, sort, reverse);

	struct process_node *roots = link_siblings(rows);

	rows->count = 0;
	append_rows(screen, rows, roots, trunks);
}

static const struct column subtotal_columns[2];

static GETTER(get_subtotal)
{
	struct row sum = *row;

	sum.group = row->group->node->subtotal;
	return rows_get(rows, &sum, subtotal_columns[arg].key);
}

static const struct column subtotal_columns[] = {
	COLUMN("cpu_percent", "TREE%", UNIT_PERCENT, "CPU% of the process and its descendants",
	       .get = get_subtotal, .arg = 0),
	COLUMN("rss_bytes", "TREE-RSS", UNIT_BYTES, "RSS of the process and its live descendants",
	       .get = get_subtotal, .arg = 1, .drop = 4),
};

const struct column *process_tree_subtotal_column(const char *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(subtotal_columns); i++)
		if (!strcmp(subtotal_columns[i].key, key))
			return &subtotal_columns[i];
	return NULL;
}

uint64_t process_tree_fold(struct screen *screen, const struct row *row, bool collapse)
{
	const struct process_node *node = row->group->node;

	if (collapse && (node->collapsed || !node->descendants) && node->parent)
		node = node->parent;
	if (collapse)
		intmap_put(&screen->collapsed, node->row.id, screen);
	else
		intmap_remove(&screen->collapsed, node->row.id);
	screen->fold_count++;
	return node->row.id;
}
