/* SPDX-License-Identifier: MIT */
#include "views/profile/flame_graph.h"

#include <math.h>
#include <string.h>

/* The root and the processes stay in sight. While levels are hidden, the next line says so. */
#define PINNED_LEVELS 2
#define LEAST_LINES_TO_PIN 7
/* How many of the cursor's callers and callees scrolling keeps in sight. */
#define CALLERS_SHOWN 2
#define CALLEES_SHOWN 4

static const struct flame_box *box_at(const struct flame_graph *graph, guint index)
{
	return &g_array_index(graph->boxes, struct flame_box, index);
}

static void add_box(struct flame_graph *graph, struct flame_box box)
{
	g_array_append_val(graph->boxes, box);
	graph->levels = MAX(graph->levels, box.node->depth + 1);
}

static int cells_of(const struct flame_graph *graph, uint64_t ns)
{
	return (int)lround((double)ns / (double)MAX(graph->zoom->ns, 1) * graph->area.width);
}

/* Rounding the running sum keeps the children's widths from adding up to more than they have. */
static void add_subtree(struct flame_graph *graph, struct flame_box box)
{
	uint64_t passed_ns = 0;
	int used = 0;

	add_box(graph, box);
	for (const struct flame_node *child = box.node->children; child; child = child->next) {
		passed_ns += child->ns;

		int end = MIN(cells_of(graph, passed_ns), box.width);
		bool has_cursor = flame_is_within(graph->cursor, child);

		if (end <= used && has_cursor) {
			used = MIN(used, box.width - 1);
			end = used + 1;
		}
		if (end <= used)
			continue;
		add_subtree(graph, (struct flame_box){ child, box.x + used, end - used });
		used = end;
	}
}

static int pinned_lines(const struct flame_graph *graph)
{
	return graph->area.height >= LEAST_LINES_TO_PIN ? PINNED_LEVELS + 1 : 0;
}

static void scroll_to_cursor(struct flame_graph *graph)
{
	int height = graph->area.height, depth = (int)graph->cursor->depth;
	int room = height - pinned_lines(graph);
	int most = MIN((int)graph->levels - height,
		       depth - MIN(CALLERS_SHOWN, room / 3) - pinned_lines(graph));
	int least = depth + MIN(CALLEES_SHOWN, room / 3) + 1 - height;

	graph->hidden_levels = MAX(MIN(MAX((int)graph->hidden_levels, least), most), 0);
}

void flame_graph_lay_out(struct flame_graph *graph)
{
	struct flame_box whole = { graph->zoom, graph->area.x, graph->area.width };

	g_array_set_size(graph->boxes, 0);
	graph->levels = 0;
	add_subtree(graph, whole);
	while ((whole.node = whole.node->parent))
		add_box(graph, whole);
	scroll_to_cursor(graph);
}

/* The screen's line for a level, or -1 if it is out of sight. */
static int line_of(const struct flame_graph *graph, uint32_t depth)
{
	int line = (int)depth - (int)graph->hidden_levels;

	if (pinned_lines(graph) && depth < PINNED_LEVELS)
		line = (int)depth;
	else if (graph->hidden_levels && line < pinned_lines(graph))
		return -1;
	return line < graph->area.height ? graph->area.y + line : -1;
}

static bool is_mostly_asleep(const struct flame_node *node)
{
	return node->sleep_ns > node->ns / 2;
}

static enum style style_of(const struct flame_graph *graph, const struct flame_node *node)
{
	if (node == graph->cursor)
		return STYLE_FLAME_CURSOR;
	if (flame_matches(node, graph->search))
		return STYLE_FLAME_MATCH;
	if (!node->frame || frame_is_placeholder(node->frame))
		return STYLE_FLAME_OTHER;
	if (node->frame->kernel)
		return STYLE_FLAME_KERNEL;
	if (is_mostly_asleep(node))
		return STYLE_FLAME_ASLEEP;
	return node->frame->origin == ORIGIN_PROGRAM || node->frame->origin == ORIGIN_SCRIPT
		       ? STYLE_FLAME_PROGRAM
		       : STYLE_FLAME_LIBRARY;
}

/* Without colour, what follows a name shows the box's extent and its kind. */
static const char *filler_of(const struct flame_graph *graph, const struct theme *theme,
			     const struct flame_node *node)
{
	if (theme->colored)
		return " ";
	if (flame_matches(node, graph->search))
		return theme->glyphs->mark;
	return is_mostly_asleep(node) ? theme->glyphs->dot : theme->glyphs->rule;
}

/* In a narrow box, the end of "net/http.(*conn).serve" or "ns::Type::method" says most. */
static enum text_fit fit_of(const struct flame_node *node)
{
	if (!node->frame || node->frame->kernel || strchr(node->name, '<'))
		return FIT_LEFT;
	return strpbrk(node->name, ".:+") ? FIT_PATH : FIT_LEFT;
}

/* Frees the text. */
static void write_if_room(struct line_writer *writer, enum style style, char *text)
{
	if (line_measure(writer, text) <= line_room(writer))
		line_text(writer, style, text);
	g_free(text);
}

static double percent_of_all(const struct flame_node *node)
{
	const struct flame_node *root = node;

	while (root->parent)
		root = root->parent;
	return 100.0 * (double)node->ns / (double)root->ns;
}

static void draw_box(const struct flame_graph *graph, const struct theme *theme,
		     const struct flame_box *box, int y)
{
	const struct flame_node *node = box->node;
	struct line_writer writer = line_writer_at(theme, y, box->x, box->width);
	enum style style = style_of(graph, node);

	line_text(&writer, style, theme->glyphs->edge);
	if (line_room(&writer) > 1)
		line_cell(&writer, style, node->name,
			  MIN(line_measure(&writer, node->name), line_room(&writer)), fit_of(node));
	if (node->id != NO_ID)
		write_if_room(&writer, style, g_strdup_printf(" (%d)", node->id));
	if (node->parent && node->ns < node->parent->ns)
		write_if_room(&writer, style, g_strdup_printf(" %.0f%%", percent_of_all(node)));
	if (line_room(&writer) > 2)
		line_text(&writer, style, " ");
	line_repeat(&writer, style, filler_of(graph, theme, node), line_room(&writer));
}

static void draw_hidden_count(const struct flame_graph *graph, const struct theme *theme)
{
	struct line_writer writer = line_writer_at(theme, graph->area.y + PINNED_LEVELS,
						   graph->area.x, graph->area.width);

	line_printf(&writer, STYLE_FAINT, " %s %u more levels", theme->glyphs->more,
		    graph->hidden_levels + 1);
}

void flame_graph_draw(const struct flame_graph *graph, const struct theme *theme)
{
	const struct flame_box *cursor = NULL;

	for (guint i = 0; i < graph->boxes->len; i++) {
		const struct flame_box *box = box_at(graph, i);

		draw_box(graph, theme, box, line_of(graph, box->node->depth));
		cursor = box->node == graph->cursor ? box : cursor;
	}
	/* The cursor's box may share its one cell with a neighbour. */
	if (cursor)
		draw_box(graph, theme, cursor, line_of(graph, cursor->node->depth));
	if (graph->hidden_levels && pinned_lines(graph))
		draw_hidden_count(graph, theme);
}

const struct flame_node *flame_graph_node_at(const struct flame_graph *graph, int y, int x)
{
	for (guint i = 0; i < graph->boxes->len; i++) {
		const struct flame_box *box = box_at(graph, i);

		if (line_of(graph, box->node->depth) == y && x >= box->x && x < box->x + box->width)
			return box->node;
	}
	return NULL;
}

const struct flame_node *flame_graph_neighbour(const struct flame_graph *graph, int step)
{
	const struct flame_node *before = NULL;

	for (guint i = 0; i < graph->boxes->len; i++) {
		const struct flame_node *node = box_at(graph, i)->node;

		if (node->depth != graph->cursor->depth)
			continue;
		if (step < 0 && node == graph->cursor)
			return before;
		if (step > 0 && before == graph->cursor)
			return node;
		before = node;
	}
	return NULL;
}
