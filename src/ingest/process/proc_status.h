/* SPDX-License-Identifier: MIT */
/*
 * Reads one process from /proc, whose root is `proc_fd`. These functions can block, so they run on
 * the process source's workers.
 */
#pragma once

#include "event/process_wants.h"

/* The number after `key` in a text of lines such as "\nVmRSS:  12 kB", in bytes; or 0. */
uint64_t proc_status_bytes(const char *text, const char *key);

/* Fills in the user, the parent, the memory and the CPU time. False if the process has gone. */
bool proc_status_read(int proc_fd, const struct process_want *want, struct process_sample *sample);
/*
 * The command line if it is not `want->cmdline`, for the caller to free; or NULL. It waits for as
 * long as the process has its memory map locked.
 */
char *proc_status_new_cmdline(int proc_fd, const struct process_want *want);
