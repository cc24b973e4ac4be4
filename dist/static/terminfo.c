/* SPDX-License-Identifier: MIT */
/*
 * The terminal descriptions of the static program. When the machine has no entry for a terminal,
 * ncurses asks its list of fallbacks. Debian's list is empty, and this file takes its place.
 */
#define NCURSES_INTERNALS
#include <curses.h>
#include <glib.h>
#include <string.h>
#include <term.h>

/* With these, terminal_choose_type() finds a substitute for any other. */
#define TERMINALS(X)                                        \
	X(linux_console, "l", "linux")                      \
	X(rxvt, "r", "rxvt")                                \
	X(rxvt_unicode, "r", "rxvt-unicode")                \
	X(rxvt_unicode_color, "r", "rxvt-unicode-256color") \
	X(screen, "s", "screen")                            \
	X(screen_color, "s", "screen-256color")             \
	X(tmux, "t", "tmux")                                \
	X(tmux_color, "t", "tmux-256color")                 \
	X(vt100, "v", "vt100")                              \
	X(vt102, "v", "vt102")                              \
	X(vt220, "v", "vt220")                              \
	X(xterm, "x", "xterm")                              \
	X(xterm_color, "x", "xterm-256color")               \
	X(dumb, "d", "dumb")

#define EMBED(id, folder, name)                                   \
	__asm__(".pushsection .data\n" #id "_start:\n"            \
		".incbin \"" folder "/" name "\"\n" #id "_end:\n" \
		".popsection");                                   \
	extern char id##_start[], id##_end[];
TERMINALS(EMBED)

#define LIST(id, folder, name) { name, id##_start, id##_end },
static const struct {
	const char *name;
	char *start;
	char *end;
} entries[] = { TERMINALS(LIST) };

const TERMTYPE2 *find_fallback(const char *name) __asm__("_nc_fallback2");

/* ncurses copies the result. */
const TERMTYPE2 *find_fallback(const char *name)
{
	static TERMTYPE2 parsed[G_N_ELEMENTS(entries)];

	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
		int size = (int)(entries[i].end - entries[i].start);

		if (strcmp(name, entries[i].name) != 0)
			continue;
		if (parsed[i].term_names ||
		    _nc_read_termtype(&parsed[i], entries[i].start, size) == 1)
			return &parsed[i];
	}
	return NULL;
}
