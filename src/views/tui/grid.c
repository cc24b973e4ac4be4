/* SPDX-License-Identifier: MIT */
#include "views/tui/grid.h"

#include "base/clock.h"
#include "base/intmap.h"
#include "views/tui/command_cell.h"
#include "views/tui/marks.h"
#include "views/tui/process_tree.h"

#define GUTTER 1
#define SPARKLINE_MIN 6
#define SPARKLINE_PREFERRED 8
#define TEXT_MIN 10
#define PATH_PREFERRED 32
#define TREE_MIN 26

/* Values from which a cell is highlighted. */
static const struct {
	const char *key;
	double warning;
	double alarm;
} alerts[] = {
	{ "latency_max_ns", 10 * NS_PER_MS, 50 * NS_PER_MS },
	{ "latency_p99_ns", 10 * NS_PER_MS, 50 * NS_PER_MS },
	{ "duration_ns", 10 * NS_PER_MS, 50 * NS_PER_MS },
	{ "held_for_ns", 1, NS_PER_S },
	{ "wait_percent", 10, 50 },
	{ "blocked_percent", 10, 50 },
	{ "steal_percent", 5, 20 },
	{ "lost_events", 1, 1 },
};

/* Adds the columns that a key stands for: none if these rows lack it, and several for KEY_PERF. */
static void resolve(struct rows *rows, const char *key, GPtrArray *columns)
{
	if (strcmp(key, KEY_PERF) != 0) {
		if (rows_column(rows, key))
			g_ptr_array_add(columns, (void *)rows_column(rows, key));
		return;
	}
	for (uint32_t i = 0; i < rows->snapshot->perf_count; i++) {
		g_autofree char *name =
			g_strconcat(PERF_KEY_PREFIX, rows->snapshot->perf_names[i], NULL);

		resolve(rows, name, columns);
	}
}

const struct column *grid_first_column(struct rows *rows, const char *key)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new();

	if (key)
		resolve(rows, key, columns);
	return columns->len ? columns->pdata[0] : NULL;
}

static const struct column *sort_column(const struct screen *screen, const struct list_spec *spec,
					struct rows *rows)
{
	const struct column *chosen = grid_first_column(rows, choice_of(screen, spec)->sort);

	/* The key that was chosen may be one that only threads have, or only processes. */
	return chosen ? chosen : grid_first_column(rows, spec->sort);
}

static void keep_active(struct rows *rows, const char *active)
{
	g_auto(GStrv) keys = g_strsplit(active, " ", -1);
	g_autoptr(GPtrArray) columns = g_ptr_array_new();
	uint32_t kept = 0;

	for (char **key = keys; *key; key++)
		resolve(rows, *key, columns);
	for (uint32_t i = 0; i < rows->count; i++) {
		bool any = false;

		for (guint c = 0; !any && c < columns->len; c++)
			any = value_number(rows_value(rows, &rows->row[i], columns->pdata[c])) > 0;
		if (any)
			rows->row[kept++] = rows->row[i];
	}
	rows->count = kept;
}

static void keep_marked(struct rows *rows, const GArray *marks)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < rows->count; i++) {
		if (marks_contain(marks, &rows->row[i]))
			rows->row[kept++] = rows->row[i];
	}
	rows->count = kept;
}

static void drop_kernel_threads(struct rows *rows)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < rows->count; i++) {
		if (!rows->row[i].group->representative->identity.kernel)
			rows->row[kept++] = rows->row[i];
	}
	rows->count = kept;
}

/* A process, whose row's id is its process_id, also passes by one of its threads. */
static void filter_processes(struct rows *rows, const char *filter)
{
	struct rows *threads = rows_build(&table_threads, rows->snapshot, rows->scope);
	uint32_t count = rows->count;
	g_autofree struct row *all = g_memdup2(rows->row, count * sizeof(*all));
	struct intmap passed = { 0 };

	rows_filter(rows, filter);
	rows_filter(threads, filter);
	for (uint32_t i = 0; i < rows->count; i++)
		intmap_put(&passed, rows->row[i].id, rows);
	for (uint32_t i = 0; i < threads->count; i++)
		intmap_put(&passed, threads->row[i].process_id, threads);
	rows->count = 0;
	for (uint32_t i = 0; i < count; i++) {
		if (intmap_get(&passed, all[i].id))
			rows->row[rows->count++] = all[i];
	}
	intmap_clear(&passed, NULL);
	rows_free(threads);
}

struct rows *grid_rows(const struct screen *screen, const struct list_spec *spec,
		       struct snapshot *snapshot, struct scope scope, const char *filter)
{
	struct rows *rows =
		screen_rows(screen, list_table(spec, screen->grouping), snapshot, scope);

	if (spec->active)
		keep_active(rows, spec->active);
	if (screen->hides_kernel_threads && !spec->table && screen->grouping != GROUP_CGROUPS)
		drop_kernel_threads(rows);
	if (screen->marked_only && scope.kind == SCOPE_SELECTED)
		keep_marked(rows, screen->marks);
	if (filter && *filter && rows->table == &table_processes)
		filter_processes(rows, filter);
	else
		rows_filter(rows, filter);

	const struct column *sort = sort_column(screen, spec, rows);

	if (choice_is_tree(screen, spec)) {
		process_tree_arrange(screen, rows, sort, choice_of(screen, spec)->reverse);
	} else {
		rows_sort(rows, sort, choice_of(screen, spec)->reverse);
		rows_raise_id(rows, filter);
	}
	return rows;
}

/* ---- Choosing and sizing columns ---- */

static bool is_text(const struct column *column)
{
	return column->unit == UNIT_TEXT || column->unit == UNIT_PATH || column->unit == UNIT_TREE;
}

static int min_width(const struct column *column)
{
	if (!column)
		return SPARKLINE_MIN;
	if (column->unit == UNIT_TEXT)
		return MIN(column_width(column), MAX(TEXT_MIN, (int)strlen(column->heading) + 1));
	return column_width(column);
}

static void add_column(struct grid *grid, const struct column *column, bool optional)
{
	for (int i = 0; i < grid->count; i++) {
		if (grid->columns[i].column == column)
			return;
	}
	if (grid->count < GRID_LIMIT)
		grid->columns[grid->count++] = (struct grid_column){
			.column = column,
			.width = min_width(column),
			.optional = optional,
		};
}

static void add_subtotal(struct grid *grid, const char *key, bool optional)
{
	const struct column *column = process_tree_subtotal_column(key);

	if (!column || !choice_is_tree(grid->screen, grid->spec))
		return;
	add_column(grid, column, optional || column->drop);
	grid->columns[grid->count - 1].subtotal |= grid->columns[grid->count - 1].column == column;
}

/* The command lines are last, and get about a third of the line. */
static void size_command_column(struct grid *grid, int width)
{
	const char *key = choice_command_key(grid->screen, grid->spec);

	for (struct grid_column *slot = grid->columns; key && slot < grid->columns + grid->count;
	     slot++) {
		if (slot->column != rows_column(grid->rows, key))
			continue;
		slot->command_width = MAX((width - 16) * 3 / 10, TEXT_MIN);
		if (choice_is_tree(grid->screen, grid->spec)) {
			slot->width = MAX(MIN(TREE_MIN, width / 3), TEXT_MIN);
			slot->command_width = MAX(slot->command_width, slot->width);
		}
	}
}

static void add_key(struct grid *grid, const char *word)
{
	uint32_t available = capabilities_at_any_time(grid->rows->snapshot) &
			     ~(grid->screen->config->syscalls_off ? CAPABILITY_SYSCALLS : 0);
	bool optional = g_str_has_suffix(word, "?");
	g_autofree char *key = g_strndup(word, strlen(word) - optional);
	g_autoptr(GPtrArray) columns = g_ptr_array_new();

	if (grid->trend && !strcmp(key, KEY_RECENT))
		add_column(grid, NULL, optional);
	resolve(grid->rows, key, columns);
	for (guint i = 0; i < columns->len; i++) {
		const struct column *column = columns->pdata[i];

		/* A column of dashes is not worth its room, unless the user has asked for it. */
		if (!optional || !(column->needs & ~available))
			add_column(grid, column, optional);
	}
	add_subtotal(grid, key, optional);
}

static void collect_columns(struct grid *grid)
{
	const struct column *sort = sort_column(grid->screen, grid->spec, grid->rows);
	g_auto(GStrv) words = choice_words(grid->screen, grid->spec);

	grid->count = 0;
	for (char **word = words; *word; word++) {
		if (sort && !word[1] && choice_command_key(grid->screen, grid->spec))
			add_column(grid, sort, false);
		add_key(grid, *word);
	}
	if (sort)
		add_column(grid, sort, false);
	for (int i = 0; sort && i < grid->count; i++)
		grid->columns[i].sorted = grid->columns[i].column == sort;
}

static void measure(struct grid *grid, struct grid_column *slot, uint32_t first, uint32_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);

	slot->wanted = slot->column ? slot->width : SPARKLINE_LIMIT;
	if (slot->command_width)
		slot->wanted = INT_MAX;
	if (!slot->column || slot->command_width ||
	    !(is_text(slot->column) || slot->column->unit == UNIT_NUMBER))
		return;
	for (uint32_t i = first; i < grid->rows->count && i - first < count; i++) {
		g_string_truncate(text, 0);
		cell_append(text, grid->rows, &grid->rows->row[i], slot->column,
			    grid->screen->theme.charset);
		slot->wanted = MAX(slot->wanted, text_width(text->str));
	}
}

/* It does not depend on the rows, so that columns stay in place between intervals. */
static int preferred_width(const struct grid_column *slot)
{
	if (!slot->column)
		return SPARKLINE_PREFERRED;
	if (slot->command_width)
		return slot->command_width;
	if (slot->column->unit == UNIT_PATH || slot->column->unit == UNIT_TREE)
		return PATH_PREFERRED;
	return column_width(slot->column);
}

static int total_width(const struct grid *grid, bool preferred)
{
	int total = GUTTER;

	for (int i = 0; i < grid->count; i++)
		total += (preferred ? preferred_width(&grid->columns[i]) : grid->columns[i].width) +
			 1;
	return total - 1;
}

static int drop_rank(const struct grid_column *slot)
{
	if (!slot->column)
		return UINT8_MAX;
	return slot->column->flags & COLUMN_NAMES && !slot->column->drop ? 0
									 : 1 + slot->column->drop;
}

/* Drops the rightmost optional column, or the required one with the highest drop_rank(). */
static bool drop_one(struct grid *grid, bool optional)
{
	int worst = -1;

	for (int i = 0; i < grid->count; i++) {
		const struct grid_column *slot = &grid->columns[i];

		if (slot->optional == optional && !slot->sorted &&
		    (worst < 0 || optional || drop_rank(slot) >= drop_rank(&grid->columns[worst])))
			worst = i;
	}
	if (worst < 0 || grid->count == 1)
		return false;
	grid->count--;
	memmove(&grid->columns[worst], &grid->columns[worst + 1],
		(grid->count - worst) * sizeof(grid->columns[0]));
	return true;
}

enum growth {
	GROW_MAIN_NAME,
	GROW_TO_READ,
	GROW_TO_PREFERRED,
	GROW_TEXT,
	GROW_SPARKLINE,
	GROWTH_COUNT
};

static int target_width(const struct grid_column *slot, enum growth growth)
{
	switch (growth) {
	case GROW_MAIN_NAME:
		return drop_rank(slot) ? 0 : target_width(slot, GROW_TO_READ);
	case GROW_TO_READ:
		return MIN(preferred_width(slot), slot->wanted);
	case GROW_TO_PREFERRED:
		return preferred_width(slot);
	case GROW_TEXT:
		return slot->column ? slot->wanted : 0;
	default:
		return slot->wanted;
	}
}

/* Gives spare cells to the columns in turn, and returns how many are left. */
static int grow(struct grid *grid, int spare, enum growth growth)
{
	for (int before = -1; spare > 0 && spare != before;) {
		before = spare;
		for (int i = 0; i < grid->count && spare > 0; i++) {
			if (grid->columns[i].width < target_width(&grid->columns[i], growth)) {
				grid->columns[i].width++;
				spare--;
			}
		}
	}
	return spare;
}

void grid_fit(struct grid *grid, int width, uint32_t first, uint32_t count)
{
	collect_columns(grid);
	size_command_column(grid, width);
	while (total_width(grid, true) > width && drop_one(grid, true))
		;
	while (total_width(grid, false) > width && drop_one(grid, false))
		;
	for (int i = 0; i < grid->count; i++)
		measure(grid, &grid->columns[i], first, count);

	int spare = width - total_width(grid, false);

	for (enum growth growth = 0; growth < GROWTH_COUNT; growth++)
		spare = grow(grid, spare, growth);

	int gap = 1 + (grid->count && spare >= grid->count);

	for (int i = 0, x = GUTTER; i < grid->count; i++) {
		grid->columns[i].x = x;
		x += grid->columns[i].width + gap;
	}
}

/* ---- Drawing ---- */

static void draw_heading(const struct grid *grid, const struct grid_column *slot,
			 struct line_writer *writer, enum style style)
{
	const struct glyphs *glyphs = writer->theme->glyphs;
	const struct column *column = slot->column;
	bool text = column && is_text(column);
	bool ascending = text != choice_of(grid->screen, grid->spec)->reverse;
	const char *arrow = ascending ? glyphs->ascending : glyphs->descending;
	g_autofree char *heading =
		g_strconcat(column ? column->heading : "RECENT", slot->sorted ? arrow : "", NULL);

	line_cell(writer, style, heading, slot->width,
		  column && column_fit(column) == FIT_RIGHT ? FIT_RIGHT : FIT_LEFT);
}

void grid_draw_heading(const struct grid *grid, struct line_writer *writer)
{
	struct line_writer background = *writer;
	int start = writer->x;

	line_highlight(&background, STYLE_HEADING);
	for (const struct grid_column *slot = grid->columns; slot < grid->columns + grid->count;
	     slot++) {
		writer->x = start + slot->x;
		draw_heading(grid, slot, writer,
			     slot->sorted ? STYLE_HEADING_SORTED : STYLE_HEADING);
	}
}

void grid_draw_caption(const struct grid *grid, struct line_writer *writer, int line_start)
{
	const char *rule = writer->theme->glyphs->rule;
	bool first = true;

	for (const struct grid_column *slot = grid->columns; slot < grid->columns + grid->count;
	     slot++) {
		if (line_start + slot->x < writer->x)
			continue;
		if (first)
			line_repeat(writer, STYLE_FAINT, rule,
				    line_start + slot->x - writer->x - 1);
		first = false;
		writer->x = line_start + slot->x;
		draw_heading(grid, slot, writer, STYLE_FAINT);
	}
	writer->x += !first;
	line_repeat(writer, STYLE_FAINT, rule, line_room(writer));
}

static enum style cell_style(const struct grid *grid, const struct grid_column *slot,
			     const struct row *row)
{
	struct value value = rows_value(grid->rows, row, slot->column);
	double number = value_number(value);

	if (value.type == VALUE_UNKNOWN || (number == 0 && slot->column->unit != UNIT_ID))
		return STYLE_FAINT;
	if (slot->column->flags & COLUMN_NAMES)
		return row->exited ? STYLE_FAINT : STYLE_PLAIN;
	for (size_t i = 0; i < G_N_ELEMENTS(alerts); i++) {
		if (number >= alerts[i].warning && !strcmp(slot->column->key, alerts[i].key))
			return number >= alerts[i].alarm ? STYLE_ALARM : STYLE_WARNING;
	}
	return slot->sorted ? STYLE_STRONG : STYLE_PLAIN;
}

void grid_draw_row(const struct grid *grid, struct line_writer *writer, const struct row *row)
{
	if (writer->y < 0)
		return;

	g_autoptr(GString) text = g_string_new(NULL);
	double values[SPARKLINE_LIMIT];
	int start = writer->x;

	if (marks_contain(grid->screen->marks, row)) {
		writer->override = writer->override ? writer->override : STYLE_MARKED;
		line_text(writer, STYLE_MARKED, writer->theme->glyphs->mark);
	}
	for (const struct grid_column *slot = grid->columns; slot < grid->columns + grid->count;
	     slot++) {
		writer->x = start + slot->x;
		if (!slot->column) {
			time_cursor_history(&grid->screen->time_cursor, grid->trend, row->id,
					    values, slot->width);
			line_sparkline(writer, values, slot->width, grid->spec->trend_floor);
			continue;
		}
		if (slot->command_width) {
			struct line_writer cell = line_split(writer, slot->width);

			command_cell_draw(&cell, grid->rows, row, slot->column,
					  choice_of(grid->screen, grid->spec)->cmdlines);
			continue;
		}
		g_string_truncate(text, 0);
		cell_append_fitted(text, grid->rows, row, slot->column,
				   MIN(slot->width, line_room(writer)), writer->theme->charset);
		line_text(writer, cell_style(grid, slot, row), text->str);
	}
}
