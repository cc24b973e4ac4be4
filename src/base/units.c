/* SPDX-License-Identifier: MIT */
#include "base/units.h"

#include <glib.h>
#include <string.h>

struct unit_suffix {
	const char *name;
	double scale;
};

static bool parse(const char *text, const struct unit_suffix *units, uint64_t *result)
{
	size_t digits = strspn(text, "0123456789.");
	g_autofree char *number = g_strndup(text, digits);
	const char *suffix = text + digits + strspn(text + digits, " ");
	char *end;
	double value = g_ascii_strtod(number, &end);

	if (!digits || *end)
		return false;
	for (; units->name; units++) {
		if (g_ascii_strcasecmp(suffix, units->name) || value * units->scale >= 0x1p63)
			continue;
		*result = (uint64_t)(value * units->scale + 0.5);
		return true;
	}
	return false;
}

bool units_parse_time(const char *text, uint64_t *ns)
{
	static const struct unit_suffix units[] = {
		{ "", 1e9 },  { "ns", 1 },   { "us", 1e3 },   { "µs", 1e3 },   { "ms", 1e6 },
		{ "s", 1e9 }, { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, { 0 },
	};

	return parse(text, units, ns);
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit_suffix units[] = {
		{ "", 1 },	   { "B", 1 },	     { "K", 0x1p10 },	{ "KB", 0x1p10 },
		{ "KiB", 0x1p10 }, { "M", 0x1p20 },  { "MB", 0x1p20 },	{ "MiB", 0x1p20 },
		{ "G", 0x1p30 },   { "GB", 0x1p30 }, { "GiB", 0x1p30 }, { 0 },
	};

	return parse(text, units, bytes);
}

struct units_text units_time(uint64_t ns)
{
	static const struct unit_suffix units[] = {
		{ "ns", 1 }, { "µs", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }
	};
	struct units_text out;
	char number[16];
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(units) && (double)ns / units[i].scale >= 999.5)
		i++;

	double value = (double)ns / units[i].scale;

	g_ascii_formatd(number, sizeof(number), value < 999.5 ? "%.3g" : "%.0f", value);
	g_snprintf(out.text, sizeof(out.text), "%s %s", number, units[i].name);
	return out;
}
