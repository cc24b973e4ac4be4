/* SPDX-License-Identifier: MIT */
/*
 * Says why a thread goes to sleep, from the syscall that it is in and the file that this works on.
 * It keeps no data. The scheduler's tracker calls it on the capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"

/* If only the switch says which syscall the thread is in, this also sets thread->syscall. */
enum reason sleep_reason(struct model *model, struct thread *thread, const struct switch_event *sw);
