/* SPDX-License-Identifier: MIT */
/*
 * Reads the machine's load, memory and network traffic from /proc. The process source owns the
 * reader, and uses it on its status worker.
 */
#pragma once

#include <glib.h>

#include "event/event.h"

/* All zeroes is a reader that has not read yet. */
struct machine_reader {
	GHashTable *interfaces; /* the counts of the last reading, by name */
	uint64_t read_ns;
};

/* `proc_fd` is the root of /proc. `sample->interface` is for the caller to free. */
bool machine_reader_read(struct machine_reader *reader, int proc_fd, struct machine_sample *sample);
/* Takes the text of /proc/net/dev, and gives the sample the busiest interface since the last. */
void machine_reader_take_traffic(struct machine_reader *reader, const char *text, uint64_t now_ns,
				 struct machine_sample *sample);
void machine_reader_clear(struct machine_reader *reader);
