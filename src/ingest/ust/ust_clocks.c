/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_clocks.h"

#include "base/clock.h"

#define NAMESPACE_LIMIT 1024 /* past this, all offsets are found anew */
#define JOB_LIMIT 64
/* The first event of a namespace waits this long for the exact offset, at most once a second. */
#define WAIT_NS (10 * NS_PER_MS)

struct clock_offset {
	int64_t ns;
	bool exact;
};

struct offset_lookup {
	uint32_t inode;
	int32_t pid;
	bool found;
	struct time_namespace namespace;
};

static void *run(void *worker)
{
	for (struct offset_lookup *lookup; (lookup = worker_take_job(worker, WORKER_UNLIMITED));) {
		lookup->found = !worker_is_stopping(worker) &&
				time_namespace_find(lookup->inode, lookup->pid, &lookup->namespace);
		worker_reply(worker, lookup, WORKER_UNLIMITED);
	}
	return NULL;
}

void ust_clocks_init(struct ust_clocks *clocks)
{
	*clocks = (struct ust_clocks){ .own = time_namespace_own() };
}

void ust_clocks_clear(struct ust_clocks *clocks)
{
	intmap_clear(&clocks->offsets, g_free);
	if (!clocks->started)
		return;
	worker_stop(&clocks->worker);
	worker_join(&clocks->worker, WORKER_UNLIMITED);
	g_queue_clear_full(&clocks->worker.results, g_free);
}

static bool take_result(struct ust_clocks *clocks, uint64_t deadline_ns)
{
	g_autofree struct offset_lookup *lookup =
		clocks->started ? worker_await_result(&clocks->worker, deadline_ns) : NULL;
	struct clock_offset *offset = lookup ? intmap_get(&clocks->offsets, lookup->inode) : NULL;

	if (offset && lookup->found)
		*offset = (struct clock_offset){
			clocks->own.monotonic_ns - lookup->namespace.monotonic_ns, true
		};
	clocks->estimated |= lookup && !lookup->found;
	return lookup;
}

void ust_clocks_poll(struct ust_clocks *clocks)
{
	while (take_result(clocks, 0))
		continue;
}

static void look_up(struct ust_clocks *clocks, uint32_t inode, int32_t pid, uint64_t now_ns)
{
	struct offset_lookup *lookup = g_new(struct offset_lookup, 1);

	*lookup = (struct offset_lookup){ .inode = inode, .pid = pid };
	if (!clocks->started)
		clocks->started =
			worker_start(&clocks->worker, "ust-clocks", run, &clocks->worker, NULL);
	if (!clocks->started || !worker_send(&clocks->worker, lookup, JOB_LIMIT)) {
		clocks->estimated = true;
		g_free(lookup);
	} else if (now_ns >= clocks->waited_ns + NS_PER_S) {
		clocks->waited_ns = now_ns;
		take_result(clocks, clock_now_ns() + WAIT_NS);
	}
}

/* The kernel reuses a namespace's inode number, so an offset that gives an absurd time is stale. */
static bool is_stale(const struct clock_offset *offset, uint64_t time_ns, uint64_t read_ns)
{
	int64_t age_ns = (int64_t)(read_ns - time_ns - offset->ns);

	return (offset->exact && age_ns < 0) || age_ns < -(int64_t)NS_PER_S ||
	       age_ns > (int64_t)NS_PER_S;
}

uint64_t ust_clocks_convert(struct ust_clocks *clocks, uint32_t inode, int32_t pid,
			    uint64_t time_ns, uint64_t read_ns, uint64_t latest_ns)
{
	if (inode == TIME_NAMESPACE_ROOT)
		return time_ns + clocks->own.monotonic_ns;

	struct clock_offset *offset = intmap_get(&clocks->offsets, inode);
	/* The event was written before it was read, so the true offset is at most this. */
	int64_t largest_ns = (int64_t)(read_ns - time_ns);

	if (!offset || is_stale(offset, time_ns, read_ns)) {
		if (clocks->offsets.count >= NAMESPACE_LIMIT)
			intmap_clear(&clocks->offsets, g_free);
		offset = g_new(struct clock_offset, 1);
		*offset = (struct clock_offset){ largest_ns, false };
		g_free(intmap_put(&clocks->offsets, inode, offset));
		look_up(clocks, inode, pid, read_ns);
	}
	if (offset->exact)
		return time_ns + offset->ns;
	offset->ns = MIN(offset->ns, largest_ns);
	return MIN(time_ns + offset->ns, latest_ns);
}
