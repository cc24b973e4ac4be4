/* SPDX-License-Identifier: MIT */
/* The messages that the history and logs consist of. Whoever fills one in owns it. */
#pragma once

#include "state/public/finding_log.h"

struct interval_times {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* What it takes to find a time or a finding: of one interval, or of all those in a file. */
struct outline {
	uint32_t interval_count;
	uint32_t finding_count;
	struct interval_times *intervals;
	struct logged_finding *findings; /* those that these intervals had, each as it was last */
};

struct interval_message {
	struct outline outline;
	struct snapshot *snapshot; /* NULL in a file's index */
};

void outline_clear(struct outline *outline);
void outline_add(struct outline *outline, const struct snapshot *snapshot);

/* An item of `struct idle_threads`, as it is stored. */
struct idle_thread {
	struct thread_identity identity;
	uint8_t state;
	uint8_t reason;
	uint16_t cpu;
};
