/* SPDX-License-Identifier: MIT */
#include "base/cpulist.h"

#include <glib.h>
#include <stdlib.h>

uint32_t cpulist_parse(const char *list, bool *marks, uint32_t limit)
{
	uint32_t end = 0;

	for (char *at = (char *)list; g_ascii_isdigit(*at); at += *at == ',') {
		unsigned long first = strtoul(at, &at, 10);
		unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;

		for (unsigned long cpu = first; cpu <= last && cpu < limit; cpu++) {
			marks[cpu] = true;
			end = MAX(end, cpu + 1);
		}
	}
	return end;
}
