/* SPDX-License-Identifier: MIT */
/*
 * Lays a flame tree out in character cells, with the root at the top, and draws it. The page that
 * shows the graph owns it. Main thread only.
 */
#pragma once

#include "views/profile/flame_tree.h"
#include "views/tui/line_writer.h"

struct flame_box {
	const struct flame_node *node;
	int x;
	int width;
};

struct flame_graph {
	const struct flame_node *zoom; /* it and its ancestors have the whole width */
	const struct flame_node *cursor; /* it has a box, however little time it has */
	const char *search;
	struct area area;

	GArray *boxes; /* struct flame_box, depth first */
	uint32_t hidden_levels; /* scrolled out of sight, below the processes */
	uint32_t levels;
};

/* Fills in the last three members from the first four. It scrolls no more than it must. */
void flame_graph_lay_out(struct flame_graph *graph);
void flame_graph_draw(const struct flame_graph *graph, const struct theme *theme);

/* These return NULL if there is no such box. */
const struct flame_node *flame_graph_node_at(const struct flame_graph *graph, int y, int x);
/* The next node to the left (-1) or right (1) of the cursor, on its level. */
const struct flame_node *flame_graph_neighbour(const struct flame_graph *graph, int step);
