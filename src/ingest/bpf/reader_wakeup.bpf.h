/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The probes' side of reader_wakeup.h. */
#pragma once

#include "kernel.bpf.h"
#include "reader_wakeup.h"

#define WAKEUP_MAP_RINGBUF 27
#define WAKEUP_FORCED 2

/* Its records mean nothing. Only a ring buffer can wake a thread from any context. */
struct {
	__uint(type, WAKEUP_MAP_RINGBUF);
	__uint(max_entries, 64 << 10); /* the largest size of a page */
} wakeup_ring SEC(".maps");

/* Between two polls, all calls but the first cost one load. */
static __always_inline void request_wakeup(struct reader_wakeup *wakeup)
{
	if (!READ_ONCE(wakeup->requested) && !__sync_lock_test_and_set(&wakeup->requested, true) &&
	    READ_ONCE(wakeup->resting))
		bpf_ringbuf_output(&wakeup_ring, wakeup, sizeof(wakeup->requested), WAKEUP_FORCED);
}
