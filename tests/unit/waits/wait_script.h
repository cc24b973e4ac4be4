/* SPDX-License-Identifier: MIT */
/*
 * Steps of a script (unit/lib/script.h) in which threads wait for each other. Times are in
 * milliseconds, and each step runs on CPU 0, which is idle before and after it.
 */
#pragma once

#include "findings/sentences.h"
#include "state/waits/wait_graph.h"
#include "unit/lib/script.h"

#define assert_ms(actual_ns, expected_ms) g_assert_cmpuint(actual_ns, ==, (expected_ms)*NS_PER_MS)

/* The thread runs for a moment, and then sleeps in this syscall. */
void sleep_in(struct script *s, uint64_t ms, int32_t tid, const char *syscall);
/* `waker` runs for a moment, wakes `tid`, and sleeps again. `signal` may be 0. */
void wake_from(struct script *s, uint64_t ms, int32_t waker, int32_t tid, uint8_t signal);
/* `sender` stops `tid` with this signal. */
void stop_from(struct script *s, uint64_t ms, int32_t sender, int32_t tid, uint8_t signal);

struct thread *thread_of(const struct script *s, int32_t tid);
/* An ongoing wait for a reply from the process `peer`, or from nobody known if that is 0. */
struct wait_edge reply_edge(const struct script *s, int32_t waiter, int32_t peer, uint64_t from_ms);
/* Adds the edge at this time, as a tracker would. */
void add_edge(struct script *s, uint64_t ms, struct wait_edge edge);
const struct snapshot *end_at(struct script *s, uint64_t ms);
