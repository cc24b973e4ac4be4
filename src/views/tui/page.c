/* SPDX-License-Identifier: MIT */
#include "views/tui/page.h"

/* The user can follow culprits in a circle, and each page holds snapshots. */
#define STACK_LIMIT 64

struct tui_page *screen_page(const struct screen *screen)
{
	const GPtrArray *stack = screen->stack;

	return stack->len ? stack->pdata[stack->len - 1] : screen->views[screen->view];
}

void screen_push(struct screen *screen, struct tui_page *page)
{
	if (screen->stack->len == STACK_LIMIT) {
		g_ptr_array_remove_index(screen->stack, 0);
		screen_set_message(screen, "Esc goes back through the last %d pages only.",
				   STACK_LIMIT);
	}
	g_ptr_array_add(screen->stack, page);
}

void screen_pop(struct screen *screen)
{
	g_ptr_array_remove_index(screen->stack, screen->stack->len - 1);
}

void screen_set_message(struct screen *screen, const char *format, ...)
{
	va_list args;

	g_free(screen->message);
	va_start(args, format);
	screen->message = g_strdup_vprintf(format, args);
	va_end(args);
}

const char *screen_notice(const struct screen *screen, const char *topic)
{
	for (guint i = 0; i < screen->notices->len; i++) {
		const struct notice *notice = screen->notices->pdata[i];

		if (!strcmp(notice->topic, topic))
			return notice->text;
	}
	return NULL;
}

struct rows *screen_rows(const struct screen *screen, const struct table *table,
			 struct snapshot *snapshot, struct scope scope)
{
	struct rows *rows = rows_build_compared(table, snapshot, scope, screen->config->baseline);

	rows->symbols = screen->symbols;
	return rows;
}

void page_free(struct tui_page *page)
{
	page->ops->release(page);
	g_free(page->title);
	g_free(page);
}
