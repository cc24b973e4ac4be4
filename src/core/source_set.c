/* SPDX-License-Identifier: MIT */
#include "core/source_set.h"

#include <string.h>

#include "base/clock.h"
#include "core/governor.h"
#include "event/event_queue.h"

/* This outlasts a round of every worker, so that they finish what the activity has left them. */
#define QUIET_BEFORE_REST_NS (250 * NS_PER_MS)

static void notify(struct source_host *host, const char *topic, const char *text)
{
	snapshot_queue_notify(((struct source_set *)host)->snapshots, topic, text);
}

static void offer_events(struct source_host *host, char **names)
{
	snapshot_queue_offer_events(((struct source_set *)host)->snapshots, names);
}

static void offer_probes(struct source_host *host, GPtrArray *offers)
{
	snapshot_queue_offer_probes(((struct source_set *)host)->snapshots, offers);
}

static bool add(struct source_set *set, source_open_fn *open, GError **error)
{
	GError *failure = NULL;
	struct source *source = open(&set->host, &failure);

	if (source)
		g_ptr_array_add(set->list, source);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

static bool add_main(struct source_set *set, source_open_fn *open, GError **error)
{
	if (!add(set, open, error))
		return false;

	struct source *source = set->list->pdata[set->list->len - 1];

	set->name = source->ops->name;
	set->recorded = source->ops->recorded;
	set->seekable = source->ops->seekable;
	if (source->ops->trace_syscalls) {
		set->governed = set->host.kernel = source;
		set->governor = governor_new(&set->host, source->ops->load(source));
		set->overhead = event_queue_new(set->host.merge, RANK_SAMPLES);
	}
	return true;
}

static bool add_kernel(struct source_set *set, const char *choice, GError **error)
{
	g_autoptr(GError) bpf_error = NULL, perf_error = NULL;

	if (strcmp(choice, "auto") != 0)
		return add_main(set, strcmp(choice, "perf") ? bpf_source_open : perf_source_open,
				error);
	if (add_main(set, bpf_source_open, &bpf_error))
		return true;

	/* After the semicolon the message advises --source=perf, which is tried next anyway. */
	int cause_length = (int)strcspn(bpf_error->message, ";");

	if (add_main(set, perf_source_open, &perf_error)) {
		source_notice(&set->host, "source", "using perf tracepoints in place of BPF: %.*s",
			      cause_length, bpf_error->message);
		return true;
	}
	if (error_is(bpf_error, ERROR_PRIVILEGE))
		return error_set(error, ERROR_PRIVILEGE, "%s", bpf_error->message);
	return error_set(error, perf_error->code, "%.*s; and as for perf: %s", cause_length,
			 bpf_error->message, perf_error->message);
}

/* The kernel source comes late, since its rings fill from the moment that it is open. */
static bool add_live(struct source_set *set, const struct source_set_config *config, GError **error)
{
	static source_open_fn *const others[] = { machine_source_open,	  counter_source_open,
						  ust_source_open,	  usdt_source_open,
						  tracepoint_source_open, pmu_source_open };
	static source_open_fn *const beside_kernel[] = { process_source_open, lock_source_open,
							 stack_source_open, failure_source_open };
	g_autoptr(GError) failure = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		if (!add(set, others[i], error))
			return false;
	/* Its probes take a tenth of a second to load, which would count in the first interval. */
	if (strcmp(config->kernel_source, "perf") != 0 && !add(set, socket_source_open, error))
		return false;

	set->opened_ns = clock_now_ns();
	if (!add_kernel(set, config->kernel_source, &failure)) {
		if (!config->kernel_optional || !error_is(failure, ERROR_PRIVILEGE))
			return error_set(error, failure->code, "%s", failure->message);
		notify(&set->host, "kernel", failure->message);
	}
	for (size_t i = 0; set->host.kernel && i < G_N_ELEMENTS(beside_kernel); i++)
		if (!add(set, beside_kernel[i], error))
			return false;
	source_set_sample(set, set->opened_ns);
	return true;
}

struct source_set *source_set_open(const struct source_set_config *config,
				   struct snapshot_queue *snapshots, GError **error)
{
	struct source_set *set = g_new0(struct source_set, 1);

	set->host = (struct source_host){
		.config = config->sources,
		.merge = merge_new(),
		.notify = notify,
		.offer_events = offer_events,
		.offer_probes = offer_probes,
	};
	set->snapshots = snapshots;
	set->list = g_ptr_array_new();
	set->requests = g_array_new(false, false, sizeof(struct request));
	set->wakeup_fds = g_array_new(false, false, sizeof(int));
	set->name = "none";
	if (!(config->open_only ? add_main(set, config->open_only, error)
				: add_live(set, config, error)))
		g_clear_pointer(&set, source_set_close);
	return set;
}

void source_set_close(struct source_set *set)
{
	for (guint i = set->list->len; i-- > 0;) {
		struct source *source = set->list->pdata[i];

		source->ops->close(source);
	}
	g_ptr_array_unref(set->list);
	g_array_unref(set->requests);
	g_array_unref(set->wakeup_fds);
	g_clear_pointer(&set->overhead, event_queue_free);
	governor_free(set->governor);
	merge_free(set->host.merge);
	g_free(set);
}

/* Returns whether that is a change. */
static bool set_resting(struct source_set *set, bool resting)
{
	if (resting == set->host.resting)
		return false;
	set->host.resting = resting;
	g_array_set_size(set->wakeup_fds, 0);
	for (guint i = 0; i < set->list->len; i++) {
		struct source *source = set->list->pdata[i];
		int fd = source->ops->rest ? source->ops->rest(source, resting) : -1;

		if (resting && fd >= 0)
			g_array_append_val(set->wakeup_fds, fd);
	}
	return true;
}

bool source_set_wake(struct source_set *set)
{
	set->active_ns = clock_now_ns();
	return set_resting(set, false);
}

/* --dump and --record pass events on as they come. */
static bool may_rest(const struct source_set *set, uint64_t now_ns)
{
	return set->governed && set->governed->ops->rest && !set->host.config->exact_args &&
	       now_ns >= set->active_ns + QUIET_BEFORE_REST_NS;
}

static void pass_on_requests(struct source_set *set)
{
	for (guint i = 0; i < set->requests->len; i++)
		source_set_request(set, &g_array_index(set->requests, struct request, i));
	g_array_set_size(set->requests, 0);
}

bool source_set_poll(struct source_set *set, uint64_t now_ns, struct source_progress *progress,
		     GError **error)
{
	*progress = (struct source_progress){
		.ready_ns = set->recorded ? UINT64_MAX : now_ns - SOURCE_LAG_NS,
		.poll_in_ns = UINT64_MAX,
		.is_active = set->requests->len || !set->active_ns,
	};
	pass_on_requests(set);
	for (guint i = 0; i < set->list->len; i++) {
		struct source *source = set->list->pdata[i];
		struct source_progress own = { .ready_ns = UINT64_MAX };

		if (source->ops->poll && !source->ops->poll(source, now_ns, &own, error))
			return false;
		progress->ready_ns = MIN(progress->ready_ns, own.ready_ns);
		if (own.poll_in_ns)
			progress->poll_in_ns = MIN(progress->poll_in_ns, own.poll_in_ns);
		progress->is_active |= own.is_active;
		progress->has_begin |= own.has_begin;
		progress->ended |= own.ended && source->ops->recorded;
		progress->fraction = MAX(progress->fraction, own.fraction);
	}
	if (set->governed) {
		uint64_t own_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

		set->governed->ops->trace_syscalls(
			set->governed, governor_decide(set->governor, now_ns, own_cpu_ns));
		progress->poll_in_ns =
			MIN(progress->poll_in_ns, governor_poll_in_ns(set->governor));
	}
	if (progress->is_active)
		set->active_ns = now_ns;
	if (set_resting(set, may_rest(set, now_ns)))
		progress->poll_in_ns = 1;
	return true;
}

void source_set_sample(struct source_set *set, uint64_t time_ns)
{
	for (guint i = 0; i < set->list->len; i++) {
		struct source *source = set->list->pdata[i];

		if (source->ops->sample)
			source->ops->sample(source, time_ns);
	}
	if (!set->governor)
		return;

	double share =
		governor_overhead(set->governor, time_ns, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));

	if (share >= 0)
		event_queue_push(set->overhead, EVENT_OVERHEAD, time_ns)->value =
			(uint64_t)(1e6 * share);
}

void source_set_request(struct source_set *set, const struct request *request)
{
	if (set->governor && request->type == REQUEST_RETRY)
		governor_retry(set->governor);
	if (set->governor && request->type == REQUEST_DETAIL)
		governor_set_detail(set->governor, request->number);
	for (guint i = 0; i < set->list->len; i++) {
		struct source *source = set->list->pdata[i];

		if (source->ops->request)
			source->ops->request(source, request);
	}
}

void source_set_stop(struct source_set *set)
{
	set_resting(set, false);
	set->governed = NULL;
	for (guint i = 0; i < set->list->len; i++) {
		struct source *source = set->list->pdata[i];

		if (source->ops->stop)
			source->ops->stop(source);
	}
}
