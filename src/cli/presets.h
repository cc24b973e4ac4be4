/* SPDX-License-Identifier: MIT */
/*
 * Presets: named spans on USDT probes, from dist/presets and from the user's own file. They are
 * read once, before the capture starts. Main thread only.
 */
#pragma once

#include "base/error.h"

struct preset {
	char *name;
	char *title;
	char *span;
	char **probes; /* as --usdt takes them; they include the span's ends */
};

/* An array of struct preset. A wrong line is an ERROR_USAGE that names it. */
GPtrArray *presets_load(GError **error);
/* An ERROR_USAGE that lists the names if there is no such preset. */
const struct preset *presets_find(const GPtrArray *presets, const char *name, GError **error);
/* The probes of all presets. The caller frees them. */
char **presets_probes(const GPtrArray *presets);
/* Whether a preset has a probe from the provider of this PROVIDER:NAME. */
bool presets_know_provider(const GPtrArray *presets, const char *name);
/* Adds the span and the probes to two lists for g_strfreev(), unless they have them. */
void preset_add_to(const struct preset *preset, char ***spans, char ***probes);
