/* SPDX-License-Identifier: MIT */
/*
 * Keeps what a program did before execve from being charged to the next program. That work becomes
 * an exited thread and process of their own, with the old name and the same pid. It changes the
 * model's threads, on the capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"

/* Call it at EVENT_EXEC, after the task table has taken the event. */
void exec_split(struct model *model, struct thread *thread);
