/* SPDX-License-Identifier: MIT */
/*
 * Where reports go: standard output, a file that grows, or a file that each report replaces.
 * Whoever opens an output owns it. One thread at a time may use it, and a write can block.
 */
#pragma once

#include "base/error.h"

struct output;

/* A NULL path or "-" is standard output. What is no regular file is never replaced. */
struct output *output_open(const char *path, bool replaces, GError **error);
/* Writes a whole report, or says why not. */
bool output_write(struct output *output, const GString *report, GError **error);
void output_close(struct output *output);
