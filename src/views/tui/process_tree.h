/* SPDX-License-Identifier: MIT */
/*
 * Arranges the rows of table_processes as a tree, in which each process has the subtotal of itself
 * and its descendants. The nodes are allocated from the rows. Main thread only.
 */
#pragma once

#include "views/tables/groups.h"
#include "views/tui/page.h"

/* Of the process whose row->group->node it is. */
struct process_node {
	struct row row; /* with the process's own figures */
	struct thread_group *subtotal;
	uint32_t descendants;
	bool collapsed; /* its row shows the subtotal, and its descendants have no rows */
	const char *branches; /* what to draw before its name */
	struct process_node *parent;
	struct process_node *first_child;
	struct process_node *next_sibling;
};

/* Siblings are sorted by their subtotals. A process whose parent has no row is a root. */
void process_tree_arrange(const struct screen *screen, struct rows *rows, const struct column *sort,
			  bool reverse);
/* The column that shows the subtotals of the column with this key, or NULL. */
const struct column *process_tree_subtotal_column(const char *key);
/*
 * Collapses or expands the row's branch. Collapsing a row that has nothing to hide goes to its
 * parent. Returns the id of the row that the cursor belongs on.
 */
uint64_t process_tree_fold(struct screen *screen, const struct row *row, bool collapse);
