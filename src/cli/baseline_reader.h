/* SPDX-License-Identifier: MIT */
/* Reads the baseline of --compare, before the capture itself starts. Main thread only. */
#pragma once

#include "cli/options.h"

/* The caller frees the result with baseline_free(). `warn` gets each notice about the input. */
struct baseline *baseline_read(const struct options *options, void (*warn)(const char *text),
			       GError **error);
