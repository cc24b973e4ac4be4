/* SPDX-License-Identifier: MIT */
#include "core/source_set.h"

#include <string.h>

#include "base/clock.h"
#include "core/governor.h"

static void notify(struct source_host *host, const char *topic, const char *text)
{
	snapshot_queue_notify(((struct sources *)host)->snapshots, topic, text);
}

static void offer_events(struct source_host *host, char **names)
{
	snapshot_queue_offer_events(((struct sources *)host)->snapshots, names);
}

static bool add(struct sources *sources, source_open_fn *open, GError **error)
{
	GError *failure = NULL;
	struct source *source = open(&sources->host, &failure);

	if (source)
		g_ptr_array_add(sources->list, source);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

static bool add_main(struct sources *sources, source_open_fn *open, GError **error)
{
	if (!add(sources, open, error))
		return false;

	struct source *source = sources->list->pdata[sources->list->len - 1];

	sources->name = source->ops->name;
	sources->recorded = source->ops->recorded;
	sources->seekable = source->ops->seekable;
	if (source->ops->trace_syscalls) {
		sources->governor =
			governor_new(&sources->host, source->ops->load(source)->cpu_count);
		governor_calibrate(sources->governor, 0,
				   source->ops->load(source)->syscall_cost_ns);
		sources->overhead = queue_new(sources->host.merge, RANK_SAMPLES);
	}
	return true;
}

static bool add_kernel(struct sources *sources, const char *choice, GError **error)
{
	g_autoptr(GError) of_bpf = NULL, of_perf = NULL;

	if (strcmp(choice, "auto") != 0)
		return add_main(sources,
				strcmp(choice, "perf") ? bpf_source_open : perf_source_open, error);
	if (add_main(sources, bpf_source_open, &of_bpf))
		return true;

	/* Its advice is to take perf, which is about to be followed. */
	int cause_length = (int)strcspn(of_bpf->message, ";");

	if (add_main(sources, perf_source_open, &of_perf)) {
		source_notice(&sources->host, "source",
			      "using perf tracepoints in place of BPF: %.*s", cause_length,
			      of_bpf->message);
		return true;
	}
	if (error_is(of_bpf, ERROR_PRIVILEGE))
		return error_set(error, ERROR_PRIVILEGE, "%s", of_bpf->message);
	return error_set(error, of_perf->code, "%.*s; and as for perf: %s", cause_length,
			 of_bpf->message, of_perf->message);
}

/* The kernel's comes last, since its rings fill from the moment that it is open. */
static bool add_live(struct sources *sources, const struct options *options, GError **error)
{
	static source_open_fn *const others[] = { machine_source_open, counter_source_open,
						  ust_source_open, tracepoint_source_open,
						  pmu_source_open };
	g_autoptr(GError) failure = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		if (!add(sources, others[i], error))
			return false;

	sources->opened_ns = clock_now_ns();
	if (!add_kernel(sources, options->kernel_source, &failure)) {
		bool useful = options->view.on_screen || views_want_applications(&options->view) ||
			      (options->action == ACTION_DUMP && options->sources.ust_events);

		if (!useful || !error_is(failure, ERROR_PRIVILEGE))
			return error_set(error, failure->code, "%s", failure->message);
		notify(&sources->host, "kernel", failure->message);
	}
	sources_sample(sources, sources->opened_ns);
	return true;
}

struct sources *sources_open(const struct options *options, struct snapshot_queue *snapshots,
			     GError **error)
{
	struct sources *sources = g_new0(struct sources, 1);
	source_open_fn *of_input =
		options_input_is_relay(options) ? relay_source_open : trace_source_open;

	sources->host = (struct source_host){
		.config = &options->sources,
		.merge = merge_new(),
		.notify = notify,
		.offer_events = offer_events,
	};
	sources->snapshots = snapshots;
	sources->list = g_ptr_array_new();
	sources->name = "none";
	if (!(options->sources.input ? add_main(sources, of_input, error)
				     : add_live(sources, options, error)))
		g_clear_pointer(&sources, sources_close);
	return sources;
}

void sources_close(struct sources *sources)
{
	for (guint i = sources->list->len; i-- > 0;) {
		struct source *source = sources->list->pdata[i];

		source->ops->close(source);
	}
	g_ptr_array_unref(sources->list);
	g_clear_pointer(&sources->overhead, queue_free);
	governor_free(sources->governor);
	merge_free(sources->host.merge);
	g_free(sources);
}

bool sources_poll(struct sources *sources, uint64_t now_ns, struct source_progress *progress,
		  GError **error)
{
	*progress = (struct source_progress){
		.ready_ns = sources->recorded ? UINT64_MAX : now_ns - SOURCE_LAG_NS,
		.poll_in_ns = UINT64_MAX,
	};
	for (guint i = 0; i < sources->list->len; i++) {
		struct source *source = sources->list->pdata[i];
		struct source_progress own = { .ready_ns = UINT64_MAX };

		if (source->ops->poll && !source->ops->poll(source, now_ns, &own, error))
			return false;
		if (source->ops->trace_syscalls && !sources->stopped) {
			struct cpu_load *load = source->ops->load(source)->cpus;

			for (uint32_t cpu = 0; cpu < source->ops->load(source)->cpu_count; cpu++) {
				governor_count(sources->governor, cpu, load[cpu].syscall_events,
					       load[cpu].other_events);
				load[cpu] = (struct cpu_load){ 0 };
			}
			source->ops->trace_syscalls(
				source, governor_wants_syscalls(sources->governor, now_ns));
		}
		progress->ready_ns = MIN(progress->ready_ns, own.ready_ns);
		if (own.poll_in_ns)
			progress->poll_in_ns = MIN(progress->poll_in_ns, own.poll_in_ns);
		progress->has_begin |= own.has_begin;
		progress->ended |= own.ended && source->ops->recorded;
		progress->fraction = MAX(progress->fraction, own.fraction);
	}
	return true;
}

void sources_sample(struct sources *sources, uint64_t time_ns)
{
	for (guint i = 0; i < sources->list->len; i++) {
		struct source *source = sources->list->pdata[i];

		if (source->ops->sample)
			source->ops->sample(source, time_ns);
	}
	if (sources->governor)
		governor_sample(sources->governor, sources->overhead, time_ns);
}

void sources_request(struct sources *sources, const struct request *request)
{
	if (sources->governor && request->type == REQUEST_RETRY)
		governor_retry(sources->governor);
	for (guint i = 0; i < sources->list->len; i++) {
		struct source *source = sources->list->pdata[i];

		if (source->ops->request)
			source->ops->request(source, request);
	}
}

void sources_stop(struct sources *sources)
{
	sources->stopped = true;
	for (guint i = 0; i < sources->list->len; i++) {
		struct source *source = sources->list->pdata[i];

		if (source->ops->stop)
			source->ops->stop(source);
	}
}
