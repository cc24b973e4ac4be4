/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/wakeup_listener.h"

#include <bpf/libbpf.h>
#include <glib.h>

static int ignore_record(void *context G_GNUC_UNUSED, void *record G_GNUC_UNUSED,
			 size_t size G_GNUC_UNUSED)
{
	return 0;
}

void wakeup_listener_open(struct wakeup_listener *listener, struct reader_wakeup *shared,
			  const struct bpf_map *map)
{
	listener->shared = shared;
	listener->fd = bpf_map__fd(map);
	listener->ring = ring_buffer__new(listener->fd, ignore_record, NULL, NULL);
}

void wakeup_listener_close(struct wakeup_listener *listener)
{
	g_clear_pointer(&listener->ring, ring_buffer__free);
}

bool wakeup_listener_take(struct wakeup_listener *listener)
{
	if (!listener->ring)
		return true;
	/* A record can come after its request was taken, and would keep the fd readable. */
	ring_buffer__consume(listener->ring);
	return __atomic_exchange_n(&listener->shared->requested, false, __ATOMIC_SEQ_CST);
}

int wakeup_listener_rest(struct wakeup_listener *listener, bool resting)
{
	if (!listener->ring)
		return -1;
	__atomic_store_n(&listener->shared->resting, resting, __ATOMIC_SEQ_CST);
	return listener->fd;
}
