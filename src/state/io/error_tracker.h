/* SPDX-License-Identifier: MIT */
/*
 * Counts each thread's failed syscalls by errno, with the path or address that the newest one had,
 * and remembers the last failure of each process. It runs on the capture thread.
 */
#pragma once

#include "base/syscall_signatures.h"
#include "state/model/traced_thread.h"
#include "state/public/exit_report.h"

extern const struct tracker_ops error_tracker;

/* For the syscall tracker, while thread->syscall is still open. Returns the error's class. */
enum error_class errors_count(struct model *model, struct thread *thread,
			      const struct syscall_class *syscall, int error);

/* NULL if the process has had none but ordinary errors. */
const struct failed_call *errors_last_failure(const struct model *model,
					      const struct process *process);
