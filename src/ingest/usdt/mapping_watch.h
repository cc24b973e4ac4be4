/* SPDX-License-Identifier: MIT */
/*
 * Learns at once of every process that starts or ends, and of every file that is mapped as code,
 * from perf's side-band records. The attacher owns it, and uses it on its worker.
 */
#pragma once

#include "base/error.h"
#include "symbols/unwinder.h"

struct mapping_watch;

struct mapping_watch_ops {
	void (*forked)(void *context, pid_t pid, pid_t parent_pid, pid_t parent_tid);
	void (*exited)(void *context, pid_t pid);
	void (*mapped)(void *context, pid_t pid, const struct code_mapping *mapping);
	void (*lost)(void *context);
};

struct mapping_watch *mapping_watch_open(GError **error);
void mapping_watch_close(struct mapping_watch *watch);
/* Waits for changes, and reports them in order of time. */
void mapping_watch_read(struct mapping_watch *watch, int timeout_ms,
			const struct mapping_watch_ops *ops, void *context);
