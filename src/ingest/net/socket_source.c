/* SPDX-License-Identifier: MIT */
/*
 * The source of socket events, which works beside the BPF source. On the capture thread it decides
 * when its worker (socket_sweeper.h) sweeps all sockets, and queues each report. Sweeps come more
 * often while a delay is new, and never take more than a small share of one CPU.
 *
 * A sweep has to pass every thread. So while there is no traffic, the end of an interval first
 * looks only at the processes that ran, and repeats the last sweep if those have not changed.
 */
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "event/event_queue.h"
#include "event/process_wants.h"
#include "ingest/bpf/bpf_loader.h"
#include "ingest/bpf/bpf_source.h"
#include "ingest/net/connection_table.h"
#include "ingest/net/probe_budget.h"
#include "ingest/net/socket_sweeper.h"

#define FOLLOW_UP_PERIOD_NS (80 * NS_PER_MS)
#define ACTIVE_PERIOD_NS (200 * NS_PER_MS)
#define IDLE_PERIOD_NS (1100 * NS_PER_MS)
/* Sweeps take at most one part in so many of a CPU; and with no traffic, the second. */
#define SWEEP_SHARE 100
#define IDLE_SWEEP_SHARE 2000
/* A sweep is repeated for so long at most, and only if it came so long after the last traffic. */
#define REPEAT_LIMIT_NS (30 * NS_PER_S)
#define SETTLING_NS (TURNING_NS + SHORTEST_DELAY_NS)
#define RESULT_POLL_NS (20 * NS_PER_MS)
/* The end of an interval waits no longer than this for its sweep. */
#define SAMPLE_WAIT_NS (250 * NS_PER_MS)
#define DRAIN_RECORDS 1000

/* What a probe costs a real server each time that it runs, and for each record. */
#define HIT_COST_NS 80
#define RECORD_COST_NS 1000

struct socket_source {
	struct source source;
	struct socket_sweeper sweeper;
	struct event_queue *queue;
	const struct bpf_loader *loader;
	bool sampled;
	bool started;
	bool stopped;

	bool sweeping;
	bool holds_interval; /* an interval's end waits for this sweep */
	bool follows_up;
	bool has_traffic; /* since the last sweep began */
	uint64_t sweep_start_ns;
	uint64_t event_ns; /* the time that its events get */
	uint64_t measured_ns; /* the CPU time of the last sweep */
	uint64_t cost_ns; /* the lesser of the last two */
	uint64_t paid_ns; /* the time by which SWEEP_SHARE has made up for the sweeps so far */
	uint64_t drained; /* of shared->written */

	bool has_checked; /* the sweeper has all that ran in the interval that is about to end */
	bool needs_whole_sweep;
	uint64_t whole_sweep_ns; /* when the last that was no repeat began */
	uint64_t traffic_ns; /* when traffic was last noticed */

	uint64_t reported_ns; /* when the last sweep that has been reported began */
	struct probe_budget budget;
	uint64_t written; /* as of budget.charged_ns */
};

static void report_failure(struct socket_source *sockets, int code)
{
	source_notice(sockets->source.host, "sockets",
		      "sockets cannot be watched: %s; TRACETOP_DEBUG=1 shows why",
		      limits_strerror(code));
}

static void queue_report(struct socket_source *sockets, const struct sweep_report *report)
{
	struct event_queue *queue = sockets->queue;
	uint64_t time_ns = MAX(sockets->event_ns, merge_released_ns(sockets->source.host->merge));
	int64_t offset_ns = sockets->loader->rings.clock_offset_ns;

	for (guint i = 0; i < report->peers->len; i++) {
		struct event *event = event_queue_push(queue, EVENT_PEER, time_ns);
		struct peer_event *peer =
			event_buffer_copy(queue->buffer, report->peers->pdata[i], sizeof(*peer));

		peer->address = event_buffer_copy_text(queue->buffer, peer->address);
		event->peer = peer;
	}
	intmap_for_each(entry, &report->delays) {
		struct event *event = event_queue_push(queue, EVENT_SOCKET_DELAY, time_ns);
		struct socket_delay *delay =
			event_buffer_copy(queue->buffer, entry->value, sizeof(*delay));

		if (delay->address)
			delay->address = event_buffer_copy_text(queue->buffer, delay->address);
		delay->start_ns = MAX((int64_t)delay->start_ns + offset_ns, 1);
		delay->earliest_ns = MAX((int64_t)delay->earliest_ns + offset_ns, 1);
		delay->end_ns += offset_ns;
		event->delay = delay;
	}
	event_queue_push(queue, EVENT_SOCKET_SWEEP, time_ns)->sweep =
		(struct socket_sweep){ MIN(report->left_out, UINT32_MAX), report->coverage };
}

/* Such a delay ends when the reader takes something, which its hash need not show. */
static bool has_blocked_write(const struct sweep_report *report)
{
	intmap_for_each(entry, &report->delays)
		if (((const struct socket_delay *)entry->value)->kind == DELAY_WRITE)
			return true;
	return false;
}

static void pay_for(struct socket_source *sockets, const struct sweep_result *result)
{
	/* One sweep can seem dear because the hypervisor took the CPU, and must not stop the next.
	 */
	if (!result->is_repeat) {
		sockets->cost_ns = MIN(result->cost_ns, sockets->measured_ns);
		sockets->measured_ns = result->cost_ns;
	}

	/* Time in which no sweep ran pays for at most two later ones. */
	uint64_t credit_ns = MIN(2 * SWEEP_SHARE * sockets->cost_ns, sockets->sweep_start_ns);

	sockets->paid_ns = MAX(sockets->paid_ns, sockets->sweep_start_ns - credit_ns) +
			   SWEEP_SHARE * MIN(result->cost_ns, sockets->cost_ns);
}

static void take_result(struct socket_source *sockets, struct sweep_result *result)
{
	if (result->error)
		report_failure(sockets, result->error);
	queue_report(sockets, result->report);
	sockets->has_traffic |= result->report->segments > 0;
	if (sockets->sweep_start_ns >= sockets->reported_ns + FOLLOW_UP_PERIOD_NS / 2)
		probe_budget_note_traffic(&sockets->budget,
					  result->report->segments * NS_PER_S /
						  (sockets->sweep_start_ns - sockets->reported_ns));
	sockets->reported_ns = sockets->sweep_start_ns;
	sockets->sweeping = sockets->holds_interval = false;
	sockets->follows_up = result->report->has_new_delays;
	sockets->needs_whole_sweep |=
		result->error || result->report->left_out || has_blocked_write(result->report);
	if (!result->is_repeat)
		sockets->whole_sweep_ns = sockets->sweep_start_ns;
	pay_for(sockets, result);
	sweep_result_free(result);
}

static bool is_active(const struct socket_source *sockets)
{
	return sockets->has_traffic || sockets->follows_up ||
	       sockets->budget.coverage < COVERAGE_PACKETS;
}

static void note_traffic(struct socket_source *sockets, uint64_t now_ns)
{
	sockets->has_traffic |= wakeup_listener_take(&sockets->sweeper.probes.wakeup);
	if (sockets->has_traffic || sockets->budget.coverage < COVERAGE_PACKETS)
		sockets->traffic_ns = now_ns;
}

static bool may_repeat(const struct socket_source *sockets, uint64_t now_ns)
{
	return sockets->has_checked && !sockets->needs_whole_sweep && !sockets->stopped &&
	       !is_active(sockets) &&
	       sockets->whole_sweep_ns >= sockets->traffic_ns + SETTLING_NS &&
	       now_ns < sockets->whole_sweep_ns + REPEAT_LIMIT_NS;
}

static void start_sweep(struct socket_source *sockets, uint64_t now_ns, enum socket_job job)
{
	sockets->sweeping = true;
	sockets->has_traffic = sockets->needs_whole_sweep = false;
	sockets->sweep_start_ns = now_ns;
	sockets->drained = sockets->written;
	socket_sweeper_send(&sockets->sweeper, job);
}

/* A sweep between the ends of intervals leaves enough of the share for the next of those. */
static uint64_t next_sweep_ns(const struct socket_source *sockets)
{
	uint64_t period_ns =
		CLAMP(IDLE_SWEEP_SHARE * sockets->cost_ns, ACTIVE_PERIOD_NS, IDLE_PERIOD_NS);

	if (is_active(sockets))
		period_ns = sockets->follows_up ? FOLLOW_UP_PERIOD_NS : ACTIVE_PERIOD_NS;
	else if (sockets->source.host->resting)
		period_ns = IDLE_PERIOD_NS;
	return MAX(sockets->sweep_start_ns + period_ns,
		   sockets->paid_ns + SWEEP_SHARE * sockets->cost_ns);
}

static uint64_t take_hits(struct socket_source *sockets, uint32_t cpu,
			  enum socket_coverage coverage)
{
	struct socket_hits *of_cpu = &sockets->sweeper.probes.shared->hits[cpu];
	uint64_t count = __atomic_load_n(&of_cpu->count[coverage], __ATOMIC_RELAXED);
	uint64_t taken = of_cpu->taken[coverage];
	/* A probe that an interrupt has delayed can write an older count. */
	uint64_t hits = MAX(count, taken) - taken;

	if (hits)
		__atomic_store_n(&of_cpu->taken[coverage], count, __ATOMIC_RELAXED);
	return hits;
}

/* Tells the governor what the probes have cost, and detaches those that cost too much. */
static void count_hits(struct socket_source *sockets, uint64_t now_ns)
{
	uint64_t written =
		__atomic_load_n(&sockets->sweeper.probes.shared->written, __ATOMIC_RELAXED);
	uint32_t cpus = MIN(sockets->loader->rings.cpu_count, SOCKET_CPU_SLOTS), busiest = 0;
	uint64_t records_ns = (written - sockets->written) * RECORD_COST_NS;
	uint64_t worst_ns[COVERAGE_COUNT] = { 0 }, connections_ns = 0;
	enum socket_coverage whole = COVERAGE_PACKETS; /* whose probes have missed nothing */
	enum socket_coverage before = sockets->budget.coverage;

	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		for (int each = COVERAGE_CONNECTIONS; each < COVERAGE_COUNT; each++) {
			uint64_t hits = take_hits(sockets, cpu, each), ns = hits * HIT_COST_NS;

			source_add_cost(sockets->source.host, cpu, ns);
			if (each == COVERAGE_CONNECTIONS) {
				connections_ns += ns;
				busiest = ns > worst_ns[each] ? cpu : busiest;
			}
			worst_ns[each] = MAX(worst_ns[each], ns);
			if (hits > UNTAKEN_HIT_LIMIT && each <= (int)whole)
				whole = each - 1;
		}
	}
	/* Where records are many, they are those of connections that close. */
	if (connections_ns)
		records_ns = records_ns * worst_ns[COVERAGE_CONNECTIONS] / connections_ns;
	worst_ns[connections_ns ? COVERAGE_CONNECTIONS : COVERAGE_READS] += records_ns;
	source_add_cost(sockets->source.host, busiest, records_ns);
	sockets->written = written;
	probe_budget_charge(&sockets->budget, worst_ns, now_ns);
	/* The notes of the others are out of date, and attaching them anew discards those. */
	if (whole < sockets->budget.coverage)
		probe_budget_shed(&sockets->budget, whole);
	if (sockets->budget.coverage != before)
		socket_sweeper_send(&sockets->sweeper, JOB_COVER + sockets->budget.coverage);
}

static void schedule(struct socket_source *sockets, uint64_t now_ns)
{
	uint64_t written =
		__atomic_load_n(&sockets->sweeper.probes.shared->written, __ATOMIC_RELAXED);

	if (now_ns >= sockets->budget.charged_ns + FOLLOW_UP_PERIOD_NS)
		count_hits(sockets, now_ns);
	if (!sockets->sweeping && now_ns >= next_sweep_ns(sockets)) {
		sockets->event_ns = now_ns - SOURCE_LAG_NS;
		start_sweep(sockets, now_ns, JOB_SWEEP);
	} else if (written >= sockets->drained + DRAIN_RECORDS) {
		sockets->drained = written;
		socket_sweeper_send(&sockets->sweeper, JOB_DRAIN);
	}
}

static bool socket_source_poll(struct source *source, uint64_t now_ns,
			       struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	struct socket_source *sockets = (struct socket_source *)source;
	struct sweep_result *result =
		sockets->sweeping ? worker_take_result(&sockets->sweeper.worker) : NULL;

	if (result)
		take_result(sockets, result);
	if (sockets->started && !sockets->stopped) {
		note_traffic(sockets, now_ns);
		progress->is_active = is_active(sockets);
		if (!result)
			schedule(sockets, now_ns);
		if (source->host->resting)
			progress->poll_in_ns =
				sockets->sweeping
					? RESULT_POLL_NS
					: MAX(next_sweep_ns(sockets), now_ns + 1) - now_ns;
	}
	if (sockets->holds_interval && now_ns < sockets->sweep_start_ns + SAMPLE_WAIT_NS) {
		progress->ready_ns = sockets->event_ns;
		progress->poll_in_ns = NS_PER_MS;
	}
	return true;
}

static int socket_source_rest(struct source *source, bool resting)
{
	struct socket_source *sockets = (struct socket_source *)source;

	return sockets->started ? wakeup_listener_rest(&sockets->sweeper.probes.wakeup, resting)
				: -1;
}

/* Returns whether all the processes that ran fit into `checked`. */
static bool list_checked(struct socket_source *sockets, const GArray *wants)
{
	pid_t own_pid = getpid();

	sockets->sweeper.checked_count = 0;
	for (guint i = 0; i < wants->len; i++) {
		const struct process_want *want = &g_array_index(wants, struct process_want, i);

		if (want->is_idle || want->is_kernel_thread || want->local_pid == own_pid)
			continue;
		if (sockets->sweeper.checked_count == CHECKED_PROCESS_LIMIT)
			return false;
		sockets->sweeper.checked[sockets->sweeper.checked_count++] =
			(struct checked_process){ want->pid, want->local_tid };
	}
	return true;
}

/* REQUEST_READ_PROCESSES comes just before a sample. */
static void socket_source_request(struct source *source, const struct request *request)
{
	struct socket_source *sockets = (struct socket_source *)source;

	if (request->type == REQUEST_READ_PROCESSES)
		sockets->has_checked = !sockets->sweeping && request->wants->has_all_that_ran &&
				       list_checked(sockets, request->wants->processes);
}

/* Only now is it known whether the kernel source is the BPF source. */
static void start(struct socket_source *sockets)
{
	struct source *kernel = sockets->source.host->kernel;

	sockets->loader = kernel ? bpf_source_loader(kernel) : NULL;
	if (!sockets->loader)
		return;

	int code = socket_sweeper_attach(&sockets->sweeper, sockets->loader->rings.clock_offset_ns);

	if (code) {
		report_failure(sockets, code);
		return;
	}
	/* The first sweep is the baseline of all counts, so it comes before COMMAND starts. */
	sockets->sweep_start_ns = sockets->event_ns = clock_now_ns();
	probe_budget_init(&sockets->budget, sockets->event_ns);
	take_result(sockets, socket_sweeper_sweep(&sockets->sweeper, false));
	sockets->started = true;
}

static void socket_source_sample(struct source *source, uint64_t time_ns)
{
	struct socket_source *sockets = (struct socket_source *)source;
	uint64_t now_ns = clock_now_ns();

	if (!sockets->sampled) {
		sockets->sampled = true;
		start(sockets);
		return;
	}

	enum socket_job job = may_repeat(sockets, now_ns) ? JOB_SWEEP_IF_CHANGED : JOB_SWEEP;

	/* Unless a sweep starts now, it will not be known who has run since the last. */
	sockets->has_checked = false;
	sockets->needs_whole_sweep = true;
	if (!sockets->started || time_ns < sockets->event_ns)
		return;
	/* At the end, what is in progress may have begun too early to see the last of COMMAND. */
	if (sockets->stopped && sockets->sweeping) {
		struct sweep_result *result =
			worker_await_result(&sockets->sweeper.worker, now_ns + SAMPLE_WAIT_NS);

		if (result)
			take_result(sockets, result);
	}
	if (!sockets->sweeping && (sockets->stopped || now_ns >= sockets->paid_ns))
		start_sweep(sockets, now_ns, job);
	sockets->holds_interval = sockets->sweeping;
	sockets->event_ns = time_ns;
}

static void socket_source_stop(struct source *source)
{
	struct socket_source *sockets = (struct socket_source *)source;

	sockets->stopped = true;
	if (sockets->started)
		socket_sweeper_send(&sockets->sweeper, JOB_STOP);
}

static void socket_source_close(struct source *source)
{
	struct socket_source *sockets = (struct socket_source *)source;

	socket_sweeper_close(&sockets->sweeper);
	event_queue_free(sockets->queue);
	g_free(sockets);
}

struct source *socket_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "sockets",
		.poll = socket_source_poll,
		.sample = socket_source_sample,
		.rest = socket_source_rest,
		.request = socket_source_request,
		.stop = socket_source_stop,
		.close = socket_source_close,
	};
	struct socket_source *sockets = g_new0(struct socket_source, 1);

	if (!socket_sweeper_open(&sockets->sweeper, error)) {
		g_free(sockets);
		return NULL;
	}
	sockets->source = (struct source){ &ops, host };
	sockets->queue = event_queue_new(host->merge, RANK_SAMPLES);
	return &sockets->source;
}
