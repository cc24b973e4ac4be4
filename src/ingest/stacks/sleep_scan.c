/* SPDX-License-Identifier: MIT */
#include "ingest/stacks/sleep_scan.h"

#include "base/clock.h"
#include "base/worker.h"

#define ROUND_NS (100 * NS_PER_MS)
/* A younger sleep will probably end soon, and the probes take its stack then. */
#define LEAST_AGE_NS (30 * NS_PER_MS)
/* A token bucket for optional visits. Half of it is kept for the threads of wait chains. */
#define VISIT_NS (NS_PER_S / 50)
#define BURST_VISITS 400
#define JOB_LIMIT 1024
/* A scan that has filled the ring goes on once the namer has emptied that. */
#define NO_ROOM_PAUSE_NS (25 * NS_PER_MS)
#define NO_ROOM_TRIES 200
#define JOIN_NS (100 * NS_PER_MS)

struct scan_job {
	int32_t pid;
	int32_t tid;
	bool optional; /* it is left out if the bucket is empty */
	bool only_wakes; /* it ends the worker's rest, and visits nothing */
};

struct sleep_scan {
	struct worker worker;
	struct stack_maps *maps;
	bool resting; /* atomic */
	/* The worker's */
	int64_t empty_ns; /* when the bucket was empty, had it never overflowed */
};

static bool take_visit(struct sleep_scan *scan, int64_t reserve)
{
	int64_t now_ns = (int64_t)clock_now_ns(), visit_ns = VISIT_NS;

	scan->empty_ns = MAX(scan->empty_ns, now_ns - BURST_VISITS * visit_ns);
	if (now_ns - scan->empty_ns < (reserve + 1) * visit_ns)
		return false;
	scan->empty_ns += visit_ns;
	return true;
}

/* False if the scan is to stop. */
static bool pause_for_room(struct worker *worker)
{
	uint64_t deadline_ns = clock_now_ns() + NO_ROOM_PAUSE_NS;

	pthread_mutex_lock(&worker->lock);
	while (!worker->stopping && worker_wait(worker, deadline_ns))
		continue;
	pthread_mutex_unlock(&worker->lock);
	return !worker_is_stopping(worker);
}

static void visit(struct sleep_scan *scan, int32_t pid, int32_t tid)
{
	__u32 *no_room = &scan->maps->control->scan_found_no_room;

	for (int tries = 0; tries < NO_ROOM_TRIES; tries++) {
		stack_maps_scan(scan->maps, pid, tid);
		if (!__atomic_exchange_n(no_room, 0, __ATOMIC_RELAXED) ||
		    !pause_for_room(&scan->worker))
			return;
	}
}

/* Returns whether the slot needs another look. The probes may change it at any moment. */
static bool visit_if_due(struct sleep_scan *scan, volatile struct off_cpu_slot *slot,
			 uint64_t now_ns)
{
	int32_t tid = slot->tid;

	if (slot->phase != PHASE_ASLEEP || !(slot->blocked || slot->wanted) || slot->scanned ||
	    __atomic_load_n(&slot->copied, __ATOMIC_RELAXED) || !tid)
		return false;
	if (!slot->wanted && !interest_selects(&scan->maps->control->interest, slot->pid))
		return false;
	if (slot->since_ns + scan->maps->clock_offset_ns + LEAST_AGE_NS > now_ns ||
	    !take_visit(scan, BURST_VISITS / 2))
		return true;
	slot->scanned = true;
	visit(scan, 0, tid);
	return false;
}

/* Each round starts elsewhere, so that the budget does not always go to the same threads. */
static void visit_marked(struct sleep_scan *scan, uint64_t now_ns)
{
	struct stack_control *control = scan->maps->control;
	uint32_t first = (uint32_t)g_random_int_range(0, G_N_ELEMENTS(control->due_groups));

	for (size_t n = 0; n < G_N_ELEMENTS(control->due_groups); n++) {
		size_t group = (first + n) % G_N_ELEMENTS(control->due_groups);
		__u8 *due = &control->due_groups[group];

		if (!__atomic_load_n(due, __ATOMIC_RELAXED))
			continue;
		__atomic_store_n(due, false, __ATOMIC_SEQ_CST);
		for (size_t i = 0; i < SLOTS_PER_GROUP; i++)
			if (visit_if_due(scan, &control->slots[group * SLOTS_PER_GROUP + i],
					 now_ns))
				__atomic_store_n(due, true, __ATOMIC_RELAXED);
	}
}

static void *run_worker(void *context)
{
	struct sleep_scan *scan = context;
	uint64_t round_ns = clock_now_ns() + ROUND_NS;

	source_raise_priority();
	while (!worker_is_stopping(&scan->worker)) {
		bool resting = __atomic_load_n(&scan->resting, __ATOMIC_RELAXED);
		g_autofree struct scan_job *job =
			worker_take_job(&scan->worker, resting ? WORKER_UNLIMITED : round_ns);

		if (job && !job->only_wakes &&
		    (!job->optional || take_visit(scan, job->tid ? 0 : BURST_VISITS / 2)))
			visit(scan, job->pid, job->tid);

		uint64_t now_ns = clock_now_ns();

		if (now_ns >= round_ns) {
			visit_marked(scan, now_ns);
			round_ns = now_ns + ROUND_NS;
		}
	}
	return NULL;
}

static void send_job(struct sleep_scan *scan, struct scan_job job)
{
	struct scan_job *copy = g_memdup2(&job, sizeof(job));

	if (!worker_send(&scan->worker, copy, JOB_LIMIT))
		g_free(copy);
}

bool sleep_scan_has_work(const struct sleep_scan *scan)
{
	const struct stack_control *control = scan->maps->control;

	for (size_t group = 0; group < G_N_ELEMENTS(control->due_groups); group++)
		if (__atomic_load_n(&control->due_groups[group], __ATOMIC_RELAXED))
			return true;
	return false;
}

void sleep_scan_rest(struct sleep_scan *scan, bool resting)
{
	__atomic_store_n(&scan->resting, resting, __ATOMIC_RELAXED);
	if (!resting)
		send_job(scan, (struct scan_job){ .only_wakes = true });
}

void sleep_scan_thread(struct sleep_scan *scan, int32_t tid)
{
	send_job(scan, (struct scan_job){ .tid = tid, .optional = true });
}

void sleep_scan_process(struct sleep_scan *scan, int32_t pid, bool optional)
{
	send_job(scan, (struct scan_job){ .pid = MAX(pid, 0), .optional = optional });
}

struct sleep_scan *sleep_scan_start(struct stack_maps *maps, GError **error)
{
	struct sleep_scan *scan = g_new0(struct sleep_scan, 1);

	scan->maps = maps;
	scan->empty_ns = INT64_MIN;
	if (!worker_start(&scan->worker, "stack-scan", run_worker, scan, error))
		g_clear_pointer(&scan, g_free);
	return scan;
}

bool sleep_scan_free(struct sleep_scan *scan)
{
	worker_stop(&scan->worker);
	if (!worker_join(&scan->worker, JOIN_NS))
		return false;
	g_queue_clear_full(&scan->worker.jobs, g_free);
	g_free(scan);
	return true;
}
