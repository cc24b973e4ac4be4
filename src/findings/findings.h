/* SPDX-License-Identifier: MIT */
/* Says in plain sentences what looks wrong in an interval. A quiet machine has no findings. */
#pragma once

#include "state/machine.h"

/* Reads the rest of the snapshot. */
void findings_make(struct snapshot *snapshot);

/* Totals keep the worst that any interval found of each thing, in a list of struct finding. */
GArray *findings_new_list(void);
void findings_keep_worst(GArray *list, const struct snapshot *snapshot);
void findings_set(struct snapshot *snapshot, const GArray *list);

/* ---- For the rules, in findings_*.c ---- */

struct inquiry {
	const struct snapshot *snapshot;
	uint64_t length_ns;
	GArray *findings;
};

/*
 * `weight` is roughly the time lost, in ns, which ranks findings of different kinds. `victim` may
 * be NULL. Of findings with the same kind and `about`, only the worst stays.
 */
void inquiry_find(struct inquiry *inquiry, const char *kind, const struct actor *victim,
		  uint64_t about, double weight, const char *format, ...) G_GNUC_PRINTF(6, 7);

struct actor_text {
	char text[64];
};

/* "audio (812)", "irq 31 eth0", "the CPU quota". */
struct actor_text actor_text(const struct actor *actor);
unsigned int inquiry_percent(const struct inquiry *inquiry, uint64_t ns);

void findings_of_scheduler(struct inquiry *inquiry);
void findings_of_machine(struct inquiry *inquiry);
