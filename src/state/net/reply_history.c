/* SPDX-License-Identifier: MIT */
#include "state/net/reply_history.h"

#include <glib.h>

#include "base/clock.h"
#include "base/socket_terms.h"

#define UNUSUAL_FACTOR 3
/* A long wait is forgotten when none like it has come for this long. */
#define MEMORY_NS (600 * NS_PER_S)
/* Stalls that have kept coming for this long are how the service is. */
#define NEW_NORMAL_NS (60 * NS_PER_S)

void reply_history_add_quick(struct reply_history *history, uint32_t replies, uint64_t sample_ns,
			     uint32_t closed)
{
	history->quick_replies += replies;
	history->closed += closed;
	if (sample_ns)
		history->quick_ns = history->quick_ns ? history->quick_ns - history->quick_ns / 4 +
								sample_ns / 4
						      : sample_ns;
}

static uint64_t normal_long_ns(const struct reply_history *history, uint64_t now_ns)
{
	return now_ns - history->long_seen_ns < MEMORY_NS ? history->long_ns : 0;
}

void reply_history_add_long(struct reply_history *history, uint64_t length_ns, bool was_stall,
			    uint64_t now_ns)
{
	uint64_t normal_ns = normal_long_ns(history, now_ns);

	if (was_stall) {
		if (!history->last_stall_ns || now_ns - history->last_stall_ns > NEW_NORMAL_NS / 2)
			history->stalls_since_ns = now_ns;
		history->last_stall_ns = now_ns;
		if (now_ns - history->stalls_since_ns < NEW_NORMAL_NS)
			return;
	}
	if (length_ns >= normal_ns / UNUSUAL_FACTOR)
		history->long_seen_ns = now_ns;
	history->long_ns = MAX(normal_ns, length_ns);
}

bool reply_history_is_unusual(const struct reply_history *history, uint64_t length_ns,
			      uint64_t now_ns)
{
	return length_ns / UNUSUAL_FACTOR > normal_long_ns(history, now_ns);
}

uint64_t reply_history_usual_ns(const struct reply_history *history)
{
	return history->quick_replies >= QUICK_REPLIES_NEEDED && history->quick_ns
		       ? history->quick_ns
		       : history->long_ns ?: history->quick_ns;
}
