/* SPDX-License-Identifier: MIT */
/*
 * What each process has had to do with each service, in this interval and in all. The socket
 * tracker owns the set, and uses it on the capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"
#include "state/net/reply_history.h"
#include "state/public/net_report.h"

struct peer {
	struct peer_record record; /* its counts are those of this interval */
	struct peer_counts total; /* before this interval */
	struct reply_history history;
	uint64_t key;
	int32_t pid; /* the kernel's */
	bool touched; /* in this interval */
	uint64_t touched_ns;
};

struct peer_set {
	struct model *model;
	GPtrArray *peers;
	struct intmap by_key;
	struct intmap services; /* struct service_history, by service */
	enum socket_coverage coverage; /* of the last sweep; the least in this interval; in all */
	enum socket_coverage interval_coverage;
	enum socket_coverage total_coverage;
	uint64_t last_id;
	uint64_t forgotten; /* selected peers that the totals have had no room for */
};

void peer_set_init(struct peer_set *set, struct model *model);
void peer_set_clear(struct peer_set *set);

void peer_set_note_coverage(struct peer_set *set, enum socket_coverage coverage);
void peer_set_take(struct peer_set *set, const struct peer_event *event);
/* NULL for a pipe, for a process that is not known, and past the limit. */
struct peer *peer_set_find(struct peer_set *set, const struct socket_delay *delay);
/* That of all clients of the service together, or NULL. */
const struct reply_history *peer_set_service_history(const struct peer_set *set, uint64_t service);
/* Counts delays that Nagle's algorithm has caused. */
void peer_add_delayed_acks(struct peer *peer, const struct socket_delay *delay, uint64_t now_ns);

/* Discards what has been counted so far. */
void peer_set_begin(struct peer_set *set);
void peer_set_end_interval(struct peer_set *set, struct snapshot *snapshot);
void peer_set_totals(const struct peer_set *set, struct snapshot *snapshot);
