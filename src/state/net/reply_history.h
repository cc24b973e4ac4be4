/* SPDX-License-Identifier: MIT */
/*
 * How long a service usually takes to reply. Quick replies and long waits are learnt apart, since a
 * client often has both: a few commands, and then a long poll. All zeroes is an empty history. The
 * peer set owns them, on the capture thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct reply_history {
	uint64_t quick_replies;
	uint64_t closed; /* connections */
	uint64_t quick_ns; /* a moving average of samples, or 0 */
	uint64_t long_ns; /* the longest wait that counts as normal, or 0... */
	uint64_t long_seen_ns; /* ...and when there last was one of about that length */
	uint64_t stalls_since_ns; /* the present run of stalls, which becomes normal in the end */
	uint64_t last_stall_ns;
};

void reply_history_add_quick(struct reply_history *history, uint32_t replies, uint64_t sample_ns,
			     uint32_t closed);
/* A wait of SLOW_REPLY_NS or more has been answered. */
void reply_history_add_long(struct reply_history *history, uint64_t length_ns, bool was_stall,
			    uint64_t now_ns);

/* Whether a wait is far longer than all that count as normal. */
bool reply_history_is_unusual(const struct reply_history *history, uint64_t length_ns,
			      uint64_t now_ns);
/* 0 if unknown. */
uint64_t reply_history_usual_ns(const struct reply_history *history);
