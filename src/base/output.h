/* SPDX-License-Identifier: MIT */
/*
 * Where reports go: standard output, a file that grows, or a file that each report replaces.
 * Whoever opens an output owns it. One thread at a time may use it, and a write can block.
 */
#pragma once

#include "base/error.h"

struct output;

/*
 * If the path is a FIFO, waits until it has a reader, and returns an fd for the caller to hold
 * until output_open(). Otherwise returns -1.
 */
int output_await_reader(const char *path);
/*
 * A NULL path or "-" is standard output. Only a regular file is ever replaced. The path is resolved
 * by safe_path.h.
 */
struct output *output_open(const char *path, bool replaces, GError **error);
/* Writes a whole report, or says why not. */
bool output_write(struct output *output, const GString *report, GError **error);
void output_close(struct output *output);

/* Writes all of the bytes, also to a non-blocking fd. Returns an errno, or 0. */
int output_write_all(int fd, const GString *bytes);
