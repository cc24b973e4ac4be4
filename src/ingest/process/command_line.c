/* SPDX-License-Identifier: MIT */
#include "ingest/process/command_line.h"

#include <glib.h>

char *command_line_join(const char *area, size_t length, bool cut)
{
	size_t used = length;

	/* A process that sets a title pads it to the old length, with NULs or with spaces. */
	while (used && (!area[used - 1] || area[used - 1] == ' '))
		used--;
	if (!used)
		return NULL;

	GString *line = g_string_new_len(area, (gssize)used);

	for (size_t i = 0; i < used; i++)
		line->str[i] = line->str[i] ? line->str[i] : ' ';
	if (cut && used + 1 >= length)
		g_string_append(line, "...");
	return g_string_free(line, false);
}
