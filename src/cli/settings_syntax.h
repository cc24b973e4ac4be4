/* SPDX-License-Identifier: MIT */
/*
 * Turns a settings file as people type and save it into what GKeyFile reads, and notes the line of
 * each key for settings_refuse(). Main thread only.
 */
#pragma once

#include "cli/settings.h"

/* Fills in `settings->file` and `settings->lines`. A wrong line is an ERROR_USAGE that names it. */
bool settings_syntax_parse(struct settings *settings, const GString *bytes, GError **error);
