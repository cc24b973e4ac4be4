/* SPDX-License-Identifier: MIT */
/*
 * The source of named stacks. The probes or perf copy them, the namer's worker turns the copies
 * into events, and this file passes those to the merge and tells the others what is of interest.
 *
 * A stack is named some time after it was taken. It does not hold the merge back, but for a moment
 * at the end of an interval; one that comes later still counts in the next interval.
 */
#include "base/clock.h"
#include "base/intmap.h"
#include "ingest/bpf/bpf_source.h"
#include "ingest/stacks/sleep_scan.h"
#include "ingest/stacks/stack_namer.h"

/* It is no multiple of a usual timer's rate. */
#define DEFAULT_RATE_HZ 49
#define TICK_NS (250 * NS_PER_MS)
#define FOLLOW_TICKS (5 * NS_PER_S / TICK_NS)

/* How long the end of an interval waits for the namer. */
#define WAIT_NS (25 * NS_PER_MS)
#define LAST_WAIT_NS (1500 * NS_PER_MS)
#define POLL_NS NS_PER_MS
/* While the merge takes none, as under a blocked --dump, the namer has to wait. */
#define QUEUED_BATCH_LIMIT 1024

struct stack_source {
	struct source source;
	struct namer_inputs inputs;
	struct stack_namer *namer;
	struct sleep_scan *scan; /* or NULL */

	struct stack_interest *interest; /* in the probes' map, if there is one */
	struct intmap selected; /* a set of pids */

	struct stream stream;
	GQueue batches; /* that the merge has yet to take */
	struct named_batch *delivered;
	uint64_t queued_ns;
	uint64_t awaited_ns; /* the sample that holds up the end of its interval, or 0 */
	uint64_t give_up_ns;
	bool has_begun; /* an interval has ended */
	bool is_ending;
};

/* ---- What is of interest ---- */

#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

static void scan_process(struct stack_source *stacks, int32_t pid, bool optional)
{
	if (stacks->scan)
		sleep_scan_process(stacks->scan, pid, optional);
}

static void select_process(struct stack_source *stacks, int32_t pid)
{
	struct stack_interest *interest = stacks->interest;
	__u16 *count = &interest->selected[(uint32_t)pid % INTEREST_SLOTS];

	if (pid == REQUEST_ALL_PROCESSES)
		PUBLISH(interest->selects_all, true);
	else if (intmap_put(&stacks->selected, pid, stacks))
		return;
	else
		PUBLISH(*count, *count + 1);
	/* Sleeps that began before the capture are found only by a scan. */
	if (!stacks->has_begun || interest->wants_selected_sleeps)
		scan_process(stacks, pid, stacks->has_begun);
}

static void unselect_process(struct stack_source *stacks, int32_t pid)
{
	__u16 *count = &stacks->interest->selected[(uint32_t)pid % INTEREST_SLOTS];

	if (intmap_remove(&stacks->selected, pid))
		PUBLISH(*count, *count - 1);
}

static void want_sleeps(struct stack_source *stacks, int32_t pid)
{
	PUBLISH(stacks->interest->opened_pid, MAX(pid, 0));
	PUBLISH(stacks->interest->wants_selected_sleeps,
		pid == REQUEST_ALL_PROCESSES || stacks->source.host->config->wants_sleep_stacks);
	if (pid)
		scan_process(stacks, pid, false);
}

static void follow_thread(struct stack_source *stacks, int32_t tid)
{
	struct stack_interest *interest = stacks->interest;

	PUBLISH(interest->followed_until_ticks[(uint32_t)tid % INTEREST_SLOTS],
		interest->now_ticks + FOLLOW_TICKS);
	if (stacks->scan)
		sleep_scan_thread(stacks->scan, tid);
}

static void stack_source_request(struct source *source, const struct request *request)
{
	struct stack_source *stacks = (struct stack_source *)source;
	int32_t id = (int32_t)request->number;

	switch (request->type) {
	case REQUEST_SELECT:
		select_process(stacks, id);
		break;
	case REQUEST_SLEEP_STACKS:
		want_sleeps(stacks, id);
		break;
	case REQUEST_FOLLOW:
		follow_thread(stacks, id);
		break;
	case REQUEST_UNSELECT:
		unselect_process(stacks, id);
		return;
	case REQUEST_LAST_SAMPLE:
		stacks->is_ending = true;
		return;
	default:
		return;
	}
	__atomic_fetch_add(&stacks->interest->changes, 1, __ATOMIC_RELEASE);
}

/* ---- Events ---- */

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct stack_source *stacks =
		(void *)((char *)stream - offsetof(struct stack_source, stream));

	g_clear_pointer(&stacks->delivered, named_batch_free);
	stacks->delivered = g_queue_pop_head(&stacks->batches);
	if (!stacks->delivered)
		return 0;
	*events = stacks->delivered->events.events;
	return event_buffer_count(&stacks->delivered->events);
}

/* Like tracetop's own threads, the parser may run on any CPU. */
static void charge_parser(struct source_host *host, uint64_t ns)
{
	uint32_t cpu_count = host->kernel->ops->load(host->kernel)->cpu_count;

	for (uint32_t cpu = 0; ns && cpu < cpu_count; cpu++)
		source_add_cost(host, cpu, ns);
}

static void queue_batch(struct stack_source *stacks, struct named_batch *batch)
{
	struct source_host *host = stacks->source.host;

	charge_parser(host, batch->parser_cpu_ns);
	if (batch->notice)
		source_notice(host, "symbols", "%s", batch->notice);
	if (batch->complete_ns >= stacks->awaited_ns)
		stacks->awaited_ns = 0;
	stacks->queued_ns = MAX(stacks->queued_ns, merge_released_ns(host->merge));
	for (struct event *event = batch->events.events; event < batch->events.end; event++)
		event->time_ns = stacks->queued_ns = MAX(event->time_ns, stacks->queued_ns);
	if (event_buffer_count(&batch->events))
		g_queue_push_tail(&stacks->batches, batch);
	else
		named_batch_free(batch);
}

static bool stack_source_poll(struct source *source, uint64_t now_ns,
			      struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	struct stack_source *stacks = (struct stack_source *)source;

	if (stacks->interest->now_ticks != now_ns / TICK_NS)
		PUBLISH(stacks->interest->now_ticks, now_ns / TICK_NS);
	for (struct named_batch *batch; stacks->batches.length < QUEUED_BATCH_LIMIT &&
					(batch = stack_namer_take(stacks->namer));)
		queue_batch(stacks, batch);
	if (now_ns >= stacks->give_up_ns)
		stacks->awaited_ns = 0;
	if (stacks->awaited_ns) {
		progress->ready_ns = stacks->awaited_ns;
		progress->poll_in_ns = POLL_NS;
	}
	/* The probes must soon hear of a process that joins a selection. Perf wakes nobody. */
	progress->is_active = !stacks->interest->selects_all || !stacks->inputs.maps ||
			      (stacks->scan && sleep_scan_has_work(stacks->scan));
	return true;
}

static int stack_source_rest(struct source *source, bool resting)
{
	struct stack_source *stacks = (struct stack_source *)source;

	stack_namer_rest(stacks->namer, resting);
	if (stacks->scan)
		sleep_scan_rest(stacks->scan, resting);
	return -1;
}

static void stack_source_sample(struct source *source, uint64_t time_ns)
{
	struct stack_source *stacks = (struct stack_source *)source;

	/* The first call comes before the first interval. */
	stacks->has_begun = stacks->give_up_ns;
	stacks->awaited_ns = stacks->has_begun ? time_ns : 0;
	stacks->give_up_ns = stacks->is_ending ? clock_now_ns() + LAST_WAIT_NS : time_ns + WAIT_NS;
	stack_namer_flush(stacks->namer);
}

/* ---- Life cycle ---- */

static void stack_source_stop(struct source *source)
{
	struct stack_source *stacks = (struct stack_source *)source;

	stacks->is_ending = true;
	if (stacks->inputs.maps)
		stack_maps_stop(stacks->inputs.maps);
	if (stacks->namer)
		stack_namer_detach(stacks->namer);
}

static void stack_source_close(struct source *source)
{
	struct stack_source *stacks = (struct stack_source *)source;

	stack_source_stop(source);

	bool scan_ended = !stacks->scan || sleep_scan_free(stacks->scan);
	bool namer_ended = !stacks->namer || stack_namer_free(stacks->namer);

	merge_remove(source->host->merge, &stacks->stream);
	g_queue_clear_full(&stacks->batches, named_batch_free);
	g_clear_pointer(&stacks->delivered, named_batch_free);
	intmap_clear(&stacks->selected, NULL);
	if (scan_ended && namer_ended) {
		g_clear_pointer(&stacks->inputs.sampler, cpu_sampler_close);
		if (stacks->inputs.maps)
			stack_maps_close(stacks->inputs.maps);
		else
			g_free(stacks->interest);
	}
	g_free(stacks);
}

static void open_inputs(struct stack_source *stacks, struct source_host *host)
{
	struct namer_inputs *inputs = &stacks->inputs;
	g_autoptr(GError) failure = NULL;

	inputs->debuginfod = host->config->debuginfod;
	inputs->sample_period_ns = NS_PER_S / (host->config->sample_rate_hz ?: DEFAULT_RATE_HZ);
	inputs->maps = stack_maps_open(host->kernel, inputs->sample_period_ns);
	inputs->interest = stacks->interest =
		inputs->maps ? &inputs->maps->control->interest : g_new0(struct stack_interest, 1);
	stacks->interest->now_ticks = clock_now_ns() / TICK_NS;
	stacks->interest->wants_selected_sleeps = host->config->wants_sleep_stacks;
	inputs->sampler = cpu_sampler_open(host->kernel->ops->load(host->kernel)->cpu_count,
					   inputs->sample_period_ns,
					   inputs->maps ? inputs->maps->sample_fd : -1, &failure);
	if (!failure)
		return;
	source_notice(host, "samples", "running threads have no stacks: %s", failure->message);
	bpf_source_withdraw(host->kernel, CAPABILITY_SAMPLES);
}

struct source *stack_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = { .name = "stacks",
					       .poll = stack_source_poll,
					       .sample = stack_source_sample,
					       .rest = stack_source_rest,
					       .request = stack_source_request,
					       .stop = stack_source_stop,
					       .close = stack_source_close };

	if (host->config->no_stacks)
		return NULL;

	struct stack_source *stacks = g_new0(struct stack_source, 1);

	stacks->source = (struct source){ &ops, host };
	stacks->stream = (struct stream){ .refill = refill, .rank = RANK_SAMPLES, .ordered = true };
	merge_add(host->merge, &stacks->stream);
	open_inputs(stacks, host);

	struct stack_maps *maps = stacks->inputs.maps;

	stacks->namer = stack_namer_start(&stacks->inputs, error);
	if (stacks->namer &&
	    (!maps || maps->scan_fd < 0 || (stacks->scan = sleep_scan_start(maps, error))))
		return &stacks->source;
	stack_source_close(&stacks->source);
	return NULL;
}
