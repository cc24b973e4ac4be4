/* SPDX-License-Identifier: MIT */
/* The page of the flame graph: its keys, and the lines above and below the graph. */
#include "views/profile/flame_view.h"

#include "views/profile/flame_graph.h"

#define FLAME_HINTS                                                               \
	"v CPU/asleep|n next match|Up/Down/<> move|Enter zoom|/ search|c totals|" \
	"Left/Right history|R invert|t threads|p pause"
#define LEAST_LINES_FOR_CAPTIONS 6

struct flame_page {
	struct tui_page page;
	struct flame_options options;
	struct flame_tree *tree; /* NULL when it must be built again */
	struct flame_graph graph;
	GArray *zoom_path;
	GArray *cursor_path;
	bool cursor_chosen; /* until then it follows the hottest function, or the widest match */
};

static const struct {
	unsigned int kinds;
	const char *label;
	const char *empty;
} modes[] = {
	{ PROFILE_KINDS_CPU, "On CPU",
	  "Nothing here ran in this time. Press v for where it slept." },
	{ PROFILE_KINDS_SLEEP, "Asleep",
	  "No stack of a sleep was taken in this time. In a live capture they are taken from now on, for as long as this graph is open." },
	{ PROFILE_KINDS_ALL, "Both", "No stack was taken in this time." },
};

static size_t mode_index(const struct flame_page *flame)
{
	size_t index = 0;

	while (index + 1 < G_N_ELEMENTS(modes) && modes[index].kinds != flame->options.kinds)
		index++;
	return index;
}

const char *why_no_stacks(const struct screen *screen)
{
	if (snapshot_has_stacks(screen->time_cursor.shown))
		return NULL;
	if (screen->config->stacks_off)
		return "No stacks are taken, because of --stacks=off.";
	return screen->config->recorded ? "This trace has no stacks."
					: "This source gives no stacks; tracetop --check says why.";
}

/* ---- What is shown ---- */

static void flame_hide(struct tui_page *page)
{
	g_clear_pointer(&((struct flame_page *)page)->tree, flame_tree_free);
}

static const struct flame_node *widest_match(const struct flame_node *top, const char *search)
{
	const struct flame_node *widest = NULL;

	for (const struct flame_node *node = top; node; node = flame_walk(node, top))
		if (flame_matches(node, search) && (!widest || node->ns > widest->ns))
			widest = node;
	return widest;
}

static void refresh_graph(struct flame_page *flame)
{
	const struct screen *screen = flame->page.screen;
	bool marked = screen->marked_only && flame->options.scope.kind == SCOPE_SELECTED;
	struct flame_graph *graph = &flame->graph;

	if (flame->tree && (flame->tree->rows->snapshot != screen->time_cursor.shown || marked ||
			    flame->options.marks))
		flame_hide(&flame->page);
	flame->options.marks = marked ? screen->marks : NULL;
	if (!flame->tree)
		flame->tree = flame_tree_new(screen->time_cursor.shown, &flame->options);
	graph->search = flame->page.filter->str;
	graph->zoom = flame_path_follow(flame->zoom_path, flame->tree);
	graph->cursor = flame->cursor_chosen ? flame_path_follow(flame->cursor_path, flame->tree)
					     : widest_match(graph->zoom, graph->search)
						       ?: flame_hottest(graph->zoom);
}

/* The stacks of sleeps cost something, so they are taken only of what the user looks at. */
static int32_t pid_to_follow(const struct flame_page *flame)
{
	const struct rows *groups = flame->tree->rows;
	enum scope_kind kind = flame->options.scope.kind;

	if (kind == SCOPE_PROCESS || kind == SCOPE_THREAD)
		return groups->count ? MAX(groups->row->pid, 0) : 0;
	return flame->options.kinds & PROFILE_KINDS_SLEEP ? REQUEST_ALL_PROCESSES : 0;
}

/* ---- Drawing ---- */

static void draw_share(struct line_writer *writer, uint64_t ns, uint64_t whole_ns)
{
	line_printf(writer, STYLE_STRONG, "%s%%",
		    line_number(writer, UNIT_PERCENT, 100.0 * (double)ns / (double)MAX(whole_ns, 1))
			    .text);
}

static void draw_modes(const struct flame_page *flame, struct line_writer *writer)
{
	const struct flame_graph *graph = &flame->graph;
	uint64_t skipped = flame->tree->rows->snapshot->left_out[LEFT_OUT_STACKS];

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		line_printf(writer, i == mode_index(flame) ? STYLE_TITLE : STYLE_FAINT,
			    i == mode_index(flame) ? "[%s]" : " %s ", modes[i].label);
	if (flame->options.inverted)
		line_labeled(writer, "", STYLE_NOTICE, "inverted");
	if (graph->zoom->depth < flame->zoom_path->len)
		line_labeled(writer, "", STYLE_WARNING, "what was zoomed has no time here");
	else if (graph->zoom->parent)
		line_labeled(writer, "", STYLE_NOTICE, "zoomed");
	if (graph->zoom->ns)
		line_labeled(writer, "width", STYLE_PLAIN,
			     line_number(writer, UNIT_NS, (double)graph->zoom->ns).text);
	if (*graph->search && graph->zoom->ns) {
		line_text(writer, STYLE_FAINT, "  matches ");
		draw_share(writer, flame_matching_ns(graph->zoom, graph->search), graph->zoom->ns);
	}
	if (skipped)
		line_labeled(writer, "stacks skipped for their cost", STYLE_FAINT,
			     line_number(writer, UNIT_COUNT, (double)skipped).text);
}

/* "tokenize  index.c:88  indexer" */
static void draw_cursor_name(const struct flame_node *node, struct line_writer *writer)
{
	const struct callframe *frame = node->frame;

	line_printf(writer, STYLE_STRONG, " %s", node->name);
	if (node->id != NO_ID)
		line_printf(writer, STYLE_FAINT, " (%d)", node->id);
	if (!frame)
		return;
	line_labeled(writer, "", STYLE_PLAIN, path_last_part(frame->file));
	line_labeled(writer, "in", STYLE_PLAIN, path_last_part(frame->binary));
	if (frame->inlined)
		line_labeled(writer, "", STYLE_FAINT, "inlined");
}

/* "710ms, 71.0% of all  self 650ms" */
static void draw_cursor_time(const struct flame_page *flame, struct line_writer *writer)
{
	const struct flame_node *node = flame->graph.cursor;

	line_printf(writer, STYLE_STRONG, " %s  ",
		    line_number(writer, UNIT_NS, (double)node->ns).text);
	draw_share(writer, node->ns, flame->tree->root.ns);
	line_text(writer, STYLE_FAINT, " of all");
	if (node->frame && !flame->options.inverted)
		line_labeled(writer, "self", STYLE_PLAIN,
			     line_number(writer, UNIT_NS, (double)node->self_ns).text);
	if (flame->options.kinds != PROFILE_KINDS_ALL)
		return;
	line_labeled(writer, "on CPU", STYLE_PLAIN,
		     line_number(writer, UNIT_NS, (double)(node->ns - node->sleep_ns)).text);
	line_labeled(writer, "asleep", STYLE_PLAIN,
		     line_number(writer, UNIT_NS, (double)node->sleep_ns).text);
}

static struct line_writer take_top_line(const struct theme *theme, struct area *area)
{
	area->height--;
	return line_writer_at(theme, area->y++, area->x, area->width);
}

static struct line_writer take_bottom_line(const struct theme *theme, struct area *area)
{
	return line_writer_at(theme, area->y + --area->height, area->x, area->width);
}

static void draw_paragraph(const struct theme *theme, struct area area, enum style style,
			   const char *raw)
{
	g_autofree char *clean = text_clean(raw, theme->charset);

	for (const char *rest = clean; *rest && area.height > 0;) {
		struct line_writer writer = take_top_line(theme, &area);

		line_split(&writer, 1);
		rest = line_words(&writer, style, rest);
	}
}

static void draw_captions(struct flame_page *flame, struct area *area)
{
	const struct theme *theme = &flame->page.screen->theme;
	struct line_writer writer = take_bottom_line(theme, area);
	const char *hint = flame->tree->hint;

	draw_cursor_time(flame, &writer);
	writer = take_bottom_line(theme, area);
	draw_cursor_name(flame->graph.cursor, &writer);

	int hint_lines = hint ? line_measure(&writer, hint) / (area->width * 3 / 4) + 1 : 0;

	if (hint && area->height > 4 * hint_lines) {
		area->height -= hint_lines;
		draw_paragraph(
			theme,
			(struct area){ area->y + area->height, area->x, hint_lines, area->width },
			STYLE_NOTICE, hint);
	}
}

static void flame_draw(struct tui_page *page, struct area area)
{
	struct flame_page *flame = (struct flame_page *)page;
	const struct theme *theme = &page->screen->theme;
	bool has_captions = area.height >= LEAST_LINES_FOR_CAPTIONS;

	refresh_graph(flame);
	page->sleep_stacks_pid = pid_to_follow(flame);
	page->lacks_cursor = !flame->tree->root.ns;
	page->hints = flame->zoom_path->len	 ? "Esc zoom out|" FLAME_HINTS
		      : page->screen->stack->len ? "Esc back|" FLAME_HINTS
						 : FLAME_HINTS;
	if (has_captions) {
		struct line_writer writer = take_top_line(theme, &area);

		draw_modes(flame, &writer);
	}
	if (has_captions && flame->tree->root.ns)
		draw_captions(flame, &area);
	flame->graph.area = area;
	flame_graph_lay_out(&flame->graph);
	if (flame->tree->root.ns)
		flame_graph_draw(&flame->graph, theme);
	else
		draw_paragraph(theme, area, STYLE_FAINT,
			       why_no_stacks(page->screen) ?: modes[mode_index(flame)].empty);
}

/* ---- Keys ---- */

static void move_to(struct flame_page *flame, const struct flame_node *node)
{
	if (!node)
		return;
	flame->graph.cursor = node;
	flame->cursor_chosen = true;
	flame_path_set(flame->cursor_path, node);
}

/* Down leads back towards the zoomed box, and from there along the widest callees. */
static void move_by_levels(struct flame_page *flame, int levels)
{
	const struct flame_node *node = flame->graph.cursor, *zoom = flame->graph.zoom;

	for (; levels < 0 && node->parent; levels++)
		node = node->parent;
	for (; levels > 0 && node->children; levels--) {
		const struct flame_node *child = node->children;

		while (node->depth < zoom->depth && !flame_is_within(zoom, child))
			child = child->next;
		node = child;
	}
	move_to(flame, node);
}

/* Goes to the nearest box to the side. Siblings too narrow for a box come before cousins. */
static void move_sideways(struct flame_page *flame, int step)
{
	const struct flame_node *node = flame->graph.cursor, *sibling = NULL;

	if (node->depth <= flame->graph.zoom->depth)
		return;
	if (step > 0)
		sibling = node->next;
	for (const struct flame_node *other = node->parent->children; step < 0 && other != node;
	     other = other->next)
		sibling = other;
	move_to(flame, sibling ?: flame_graph_neighbour(&flame->graph, step));
}

static void move_to_next_match(struct flame_page *flame)
{
	const struct flame_graph *graph = &flame->graph;
	const struct flame_node *start =
		flame_is_within(graph->cursor, graph->zoom) ? graph->cursor : graph->zoom;
	const struct flame_node *node = start;

	do
		node = flame_walk(node, graph->zoom) ?: graph->zoom;
	while (node != start && !flame_matches(node, graph->search));
	if (flame_matches(node, graph->search))
		move_to(flame, node);
	else
		screen_set_message(flame->page.screen, "%s",
				   *graph->search ? "Nothing here matches."
						  : "Press / to search first.");
}

static void zoom_to_cursor(struct flame_page *flame)
{
	move_to(flame, flame->graph.cursor);
	flame_path_set(flame->zoom_path, flame->graph.cursor);
}

/* The old paths mean nothing in a tree of another shape. */
static void start_over(struct flame_page *flame)
{
	flame_hide(&flame->page);
	g_array_set_size(flame->zoom_path, 0);
	flame->cursor_chosen = false;
}

static void flame_act(struct tui_page *page, struct key_command command)
{
	struct flame_page *flame = (struct flame_page *)page;

	refresh_graph(flame);
	switch (command.action) {
	case ACTION_MOVE:
		move_by_levels(flame, command.argument);
		break;
	case ACTION_MOVE_PAGE:
		move_by_levels(flame, command.argument * MAX(flame->graph.area.height / 2, 1));
		break;
	case ACTION_MOVE_END:
		move_by_levels(flame, command.argument * INT_MAX);
		break;
	case ACTION_SORT_STEP:
		move_sideways(flame, command.argument);
		break;
	case ACTION_OPEN:
		zoom_to_cursor(flame);
		break;
	case ACTION_FILTER:
		flame->cursor_chosen = false;
		break;
	case ACTION_LIST_STEP:
		flame->options.kinds = modes[(mode_index(flame) + 1) % G_N_ELEMENTS(modes)].kinds;
		/* A zoom to a process holds in every mode. */
		g_array_set_size(flame->zoom_path, MIN(flame->zoom_path->len, 1));
		flame->cursor_chosen = false;
		flame_hide(page);
		break;
	case ACTION_REVERSE:
		flame->options.inverted = !flame->options.inverted;
		start_over(flame);
		break;
	default:
		break;
	}
}

static bool flame_take_key(struct tui_page *page, int key)
{
	struct flame_page *flame = (struct flame_page *)page;
	enum key_action action = keys_lookup(key).action;

	refresh_graph(flame);
	if (key == 'n') {
		move_to_next_match(flame);
	} else if (action == ACTION_GROUP) {
		flame->options.by_thread = !flame->options.by_thread;
		start_over(flame);
	} else if (action == ACTION_BACK && !page->filter->len && flame->zoom_path->len) {
		g_array_set_size(flame->zoom_path, 0);
	} else {
		return false;
	}
	return true;
}

static void flame_click(struct tui_page *page, int y, int x)
{
	struct flame_page *flame = (struct flame_page *)page;
	const struct flame_node *node = flame_graph_node_at(&flame->graph, y, x);

	if (node == flame->graph.cursor)
		zoom_to_cursor(flame);
	else
		move_to(flame, node);
}

/* ---- Opening it ---- */

static void flame_release(struct tui_page *page)
{
	struct flame_page *flame = (struct flame_page *)page;

	flame_hide(page);
	g_array_unref(flame->graph.boxes);
	g_array_unref(flame->zoom_path);
	g_array_unref(flame->cursor_path);
	if (page->filter != page->screen->filter)
		g_string_free(page->filter, true);
}

static struct tui_page *flame_page_new(struct screen *screen, struct scope scope,
				       unsigned int kinds)
{
	static const struct page_ops ops = {
		.draw = flame_draw,
		.act = flame_act,
		.take_key = flame_take_key,
		.click = flame_click,
		.hide = flame_hide,
		.release = flame_release,
	};
	struct flame_page *flame = g_new(struct flame_page, 1);

	*flame = (struct flame_page){
		.page = { .ops = &ops, .screen = screen, .title = g_strdup("Flame graph") },
		.options = { .scope = scope,
			     .kinds = kinds,
			     .by_thread = scope.kind == SCOPE_THREAD },
		.graph.boxes = g_array_new(false, false, sizeof(struct flame_box)),
		.zoom_path = g_array_new(false, false, sizeof(uint64_t)),
		.cursor_path = g_array_new(false, false, sizeof(uint64_t)),
	};
	return &flame->page;
}

void open_flame_graph(struct screen *screen, struct scope scope, unsigned int kinds,
		      const char *search)
{
	struct tui_page *page = flame_page_new(screen, scope, kinds);

	page->filter = g_string_new(search);
	page->hints = FLAME_HINTS;
	screen_push(screen, page);
}

bool take_flame_key(struct detail_page *detail, int key)
{
	if (key != view_flame.key)
		return false;
	open_flame_graph(detail->page.screen, detail->subject, PROFILE_KINDS_CPU, NULL);
	return true;
}

static struct tui_page *new_view_page(struct screen *screen)
{
	return flame_page_new(screen, scope_of(SCOPE_SELECTED, 0),
			      profile_kinds_named(screen->config->stack_kind) ?: PROFILE_KINDS_CPU);
}

const struct view view_flame = {
	.key = 'F',
	.title = "Flame",
	.long_title = "Flame graph",
	.about =
		"Each box is a function, below its caller and as wide as its time. v chooses the time: "
		"on a CPU, asleep, or both. Up, Down, < and > move; Enter zooms to a box and Esc "
		"zooms out. / marks the functions that match, and n goes to the next. R puts callers "
		"below their callees, and t splits processes into threads. The program's own code is "
		"orange, libraries are yellow, the kernel is green and sleep is blue. In the "
		"drill-down of a process or a thread, F opens its graph alone.",
	.hints = FLAME_HINTS,
	.drop = 3,
	.has_content = snapshot_has_stacks,
	.new_page = new_view_page,
};
