/* SPDX-License-Identifier: MIT */
/* The screen's main loop: it sleeps until a snapshot, a symbol or input arrives, then draws. */
#include "base/clock.h"
#include "views/tui/choices.h"
#include "views/tui/dispatch.h"
#include "views/tui/frame.h"
#include "views/tui/marks.h"
#include "symbols/symbols.h"

/*
 * A loading trace publishes constantly. Redraws for it are at least REDRAW_PERIOD_NS apart, and
 * take at most 1 / REDRAW_COST_FACTOR of the time.
 */
#define REDRAW_PERIOD_NS (40 * NS_PER_MS)
#define REDRAW_COST_FACTOR 5
/* Output is flushed at least this often while a key is held or text is pasted. */
#define INPUT_BURST_NS (50 * NS_PER_MS)

bool screen_check(const struct view_config *config, GError **error)
{
	g_autoptr(GHashTable) choices = choices_load(config->settings, error);
	g_autofree char *type = choices ? terminal_choose_type(error) : NULL;

	return type != NULL;
}

void screen_abort(void)
{
	terminal_abort();
}

/* Opens on the table that --table names, and in the order of --sort. */
static void apply_options(struct screen *screen)
{
	const struct view_config *config = screen->config;
	const struct table *table =
		config->tables && *config->tables ? table_find(*config->tables) : NULL;
	const struct list_spec *chosen = view_cpu.lists[0];

	screen->view = view_index(table == &table_stacks || table == &table_functions ? &view_flame
										      : &view_cpu);
	for (enum row_level grouping = 0; grouping < GROUP_COUNT; grouping++) {
		if (list_table(chosen, grouping) == table)
			screen->grouping = grouping;
	}
	for (int view = 0; table && view < view_count; view++) {
		for (int i = 0; i < VIEW_LIST_LIMIT && all_views[view]->lists[i]; i++) {
			if (all_views[view]->lists[i]->table == table) {
				screen->view = view;
				chosen = all_views[view]->lists[i];
			}
		}
	}
	if (table == &table_findings)
		screen->view = view_index(&view_findings);
	if (config->baseline)
		screen->views_with_tabs |= 1U << view_index(&view_changes);
	if (config->baseline && (!table || table->compares))
		screen->view = view_index(&view_changes);
	if (config->sort && choice_can_sort_by(chosen, config->sort))
		choice_sort_by(choice_of(screen, chosen), config->sort);
	else if (config->sort)
		screen_set_message(screen, "%s has no column '%s' to sort by; add --table.",
				   chosen->title, config->sort);
}

static void screen_init(struct screen *screen)
{
	theme_init(&screen->theme);
	screen->symbols = symbols_new(SYMBOLS_BACKGROUND);
	symbols_allow_downloads(screen->symbols, screen->config->debuginfod);
	screen->time_cursor.snapshots = screen->snapshots;
	screen->stack = g_ptr_array_new_with_free_func((GDestroyNotify)page_free);
	screen->marks = marks_new();
	screen->filter = g_string_new(NULL);
	screen->typed_time = g_string_new(NULL);
	screen->views = g_new(struct tui_page *, view_count);
	for (int i = 0; i < view_count; i++)
		screen->views[i] = view_page_new(screen, all_views[i]);
	apply_options(screen);
}

static void screen_clear(struct screen *screen)
{
	g_ptr_array_unref(screen->stack);
	for (int i = 0; i < view_count; i++)
		page_free(screen->views[i]);
	g_free(screen->views);
	time_cursor_clear(&screen->time_cursor);
	symbols_free(screen->symbols);
	g_ptr_array_unref(screen->notices);
	g_array_unref(screen->marks);
	intmap_clear(&screen->collapsed, NULL);
	g_string_free(screen->filter, true);
	g_string_free(screen->typed_time, true);
	g_strfreev(screen->ust_tracepoints);
	g_clear_pointer(&screen->usdt_offers, g_ptr_array_unref);
	g_free(screen->message);
}

static void update(struct screen *screen)
{
	symbols_collect(screen->symbols);
	for (char *failure; (failure = symbols_next_failure(screen->symbols)); g_free(failure))
		snapshot_queue_notify(screen->snapshots, "symbols", failure);
	time_cursor_update(&screen->time_cursor);
	g_clear_pointer(&screen->notices, g_ptr_array_unref);
	screen->notices = snapshot_queue_notices(screen->snapshots);
	frame_draw(screen);
	if (screen->open_when_ready && !screen->time_cursor.waiting) {
		dispatch_command(screen, (struct key_command){ ACTION_OPEN, 0 });
		frame_draw(screen);
	}
}

/* Returns whether there was any. */
static bool handle_input(struct screen *screen, struct terminal *terminal)
{
	uint64_t deadline_ns = clock_now_ns() + INPUT_BURST_NS;
	struct terminal_input input;
	bool any = false;

	while (!screen->quit && clock_now_ns() < deadline_ns && terminal_read(terminal, &input)) {
		dispatch_input(screen, &input);
		time_cursor_begin_answer(&screen->time_cursor);
		update(screen);
		any = true;
	}
	return any;
}

static void follow_watched_thread(struct screen *screen)
{
	int32_t tid = screen_page(screen)->watched_tid;

	if (tid != screen->watched_tid && !screen->config->recorded)
		screen_request(screen, REQUEST_WATCH, tid);
	screen->watched_tid = tid;
}

static void request_sleep_stacks(struct screen *screen)
{
	int32_t pid = screen_page(screen)->sleep_stacks_pid;

	if (pid != screen->sleep_stacks_pid && !screen->config->recorded)
		screen_request(screen, REQUEST_SLEEP_STACKS, pid);
	screen->sleep_stacks_pid = pid;
}

/* The capture allows syscall probes a larger budget while their figures are on the screen. */
static void request_detail(struct screen *screen)
{
	bool wanted = screen->page_needs & CAPABILITY_SYSCALLS;

	if (wanted != screen->detail_requested && !screen->config->recorded)
		screen_request(screen, REQUEST_DETAIL, wanted);
	screen->detail_requested = wanted;
}

static bool should_exit(const struct screen *screen)
{
	const struct snapshot_queue_status *status = &screen->time_cursor.status;

	return screen->quit || status->quit ||
	       (status->ended && screen->config->command && !screen->had_input);
}

static void run(struct screen *screen, struct terminal *terminal)
{
	uint64_t next_draw_ns = 0;
	bool busy = false;

	for (update(screen); !should_exit(screen);) {
		uint64_t now_ns = clock_now_ns();
		bool rate_limited = now_ns < next_draw_ns;
		int fds[] = { snapshot_queue_fd(screen->snapshots), symbols_fd(screen->symbols) };
		int timeout_ms = rate_limited ? (int)((next_draw_ns - now_ns) / NS_PER_MS) + 1 : -1;

		follow_watched_thread(screen);
		request_sleep_stacks(screen);
		request_detail(screen);
		refresh();

		/* Curses may hold input that poll cannot see. */
		int ready = terminal_wait(terminal, fds, rate_limited ? 0 : G_N_ELEMENTS(fds),
					  busy || screen->unfinished ? 0 : timeout_ms);

		if (ready < 0)
			return;
		if (ready || screen->unfinished) {
			now_ns = clock_now_ns();
			update(screen);
			next_draw_ns = now_ns + MAX(REDRAW_PERIOD_NS,
						    REDRAW_COST_FACTOR * (clock_now_ns() - now_ns));
		}
		busy = handle_input(screen, terminal);
	}
}

bool screen_run(const struct view_config *config, struct snapshot_queue *snapshots, GError **error)
{
	g_autoptr(GHashTable) choices = choices_load(config->settings, error);
	g_autofree char *type = choices ? terminal_choose_type(error) : NULL;
	struct terminal *terminal = type ? terminal_open(type, error) : NULL;
	struct screen screen = {
		.config = config,
		.snapshots = snapshots,
		.settings = config->settings,
		.choices = choices,
	};

	if (!terminal)
		return false;
	screen_init(&screen);
	if (g_strcmp0(type, g_getenv("TERM")) != 0) {
		g_autofree char *text = g_strdup_printf(
			"terminfo has no %s, so this is drawn for %s", g_getenv("TERM"), type);

		snapshot_queue_notify(snapshots, "terminal", text);
	}
	run(&screen, terminal);
	screen_clear(&screen);
	terminal_close(terminal);
	return true;
}
