/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How probes end the capture thread's rest. Each BPF object has one of these in its mapped
 * globals. reader_wakeup.bpf.h is the probes' side, and wakeup_listener.h the reader's.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/*
 * Each side writes its word and then reads the other's, with a full barrier in between. So either
 * the reader sees the request before it rests, or the probe sees that it rests and wakes it.
 */
struct reader_wakeup {
	__u64 requested; /* set by a probe, and cleared at the reader's next poll */
	__u64 resting;
} __attribute__((aligned(64)));
