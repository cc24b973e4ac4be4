/* SPDX-License-Identifier: MIT */
/*
 * Adds named stacks to a script. A stack is written as its frames, innermost first, with spaces
 * between: "schedule@kernel read@libc.so.6 load main". A frame with no @ is in /usr/bin/app, one
 * at a .py file is Python's, and a last word "..." cuts the stack short. Times are the script's.
 */
#pragma once

#include "script.h"

/* Defines the stack and its frames, and returns its id. It is valid until the next call. */
uint32_t script_define_stack(struct script *script, const char *frames, const char *hint);

/* `count` samples of a thread now, 10 ms apart in weight. */
void script_cpu_samples(struct script *script, int32_t tid, int count, const char *frames);
/* The thread is asleep there now. */
void script_asleep_stack(struct script *script, int32_t tid, const char *frames);
void script_slept_stack(struct script *script, int32_t tid, uint64_t from_us, uint64_t to_us,
			const char *frames);
/* The thread wakes `woken_tid` there now. */
void script_waker_stack(struct script *script, int32_t tid, int32_t woken_tid, const char *frames);
