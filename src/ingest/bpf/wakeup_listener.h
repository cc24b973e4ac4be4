/* SPDX-License-Identifier: MIT */
/*
 * The reader's side of reader_wakeup.h. The source that loaded the BPF object embeds the listener,
 * which starts as zeroes, and uses it on the capture thread.
 */
#pragma once

#include <stdbool.h>

#include "ingest/bpf/reader_wakeup.h"

struct bpf_map;

struct wakeup_listener {
	struct reader_wakeup *shared;
	struct ring_buffer *ring; /* NULL if it could not be mapped */
	int fd; /* the BPF object's */
};

/* `map` is the object's `wakeup_ring`. */
void wakeup_listener_open(struct wakeup_listener *listener, struct reader_wakeup *shared,
			  const struct bpf_map *map);
void wakeup_listener_close(struct wakeup_listener *listener);

/* Whether a probe has asked for the reader since the last call, or could not wake it if it did. */
bool wakeup_listener_take(struct wakeup_listener *listener);
/* As the `rest` of struct source_ops. */
int wakeup_listener_rest(struct wakeup_listener *listener, bool resting);
