/* SPDX-License-Identifier: MIT */
/*
 * Names the resource limit behind a failure, so that a message blames the limit and not the file or
 * the kernel feature that happened to need one more fd or page. It keeps no state of its own, and
 * any thread may call it.
 */
#pragma once

#include <stdbool.h>

/* Whether this errno means that fds or memory ran out, so that other advice would mislead. */
bool limits_is_cause(int errnum);
/*
 * g_strerror(), followed by each limit that is set and can give this errno, as in "Too many open
 * files (ulimit -n is 8)". EAGAIN is taken to be from starting a thread or a process. The result is
 * never freed.
 */
const char *limits_strerror(int errnum);
