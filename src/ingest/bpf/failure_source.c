/* SPDX-License-Identifier: MIT */
/*
 * Finds the failures that persist on a machine that is too busy for its syscalls to be traced.
 * While they are shed, a worker attaches a probe for a moment now and then. That probe sends only
 * the failures that make a finding, so it costs a syscall little more than an empty one does.
 */
#include <bpf/libbpf.h>

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/bpf/bpf_loader.h"
#include "ingest/bpf/bpf_source.h"

#define SAMPLE_NS (40 * NS_PER_MS)
/* No round number, so that a failure with a period of its own is not missed every time. */
#define PAUSE_NS (893 * NS_PER_MS)

struct failure_source {
	struct source source;
	const struct bpf_loader *loader;
	struct bpf_program *program;
	struct worker worker;
	uint64_t next_ns;
};

static void *run_sampler(void *context)
{
	struct failure_source *failures = context;
	struct worker *worker = &failures->worker;

	while (worker_take_job(worker, WORKER_UNLIMITED)) {
		struct bpf_link *link = bpf_program__attach(failures->program);

		worker_take_job(worker, clock_now_ns() + SAMPLE_NS);
		bpf_link__destroy(link);
	}
	return NULL;
}

static bool failure_source_poll(struct source *source, uint64_t now_ns,
				struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	struct failure_source *failures = (struct failure_source *)source;

	progress->is_active = !failures->loader->globals->syscalls_traced;
	if (progress->is_active && now_ns >= failures->next_ns) {
		worker_send(&failures->worker, failures, 1);
		failures->next_ns = now_ns + SAMPLE_NS + PAUSE_NS;
	}
	return true;
}

static void failure_source_close(struct source *source)
{
	struct failure_source *failures = (struct failure_source *)source;

	worker_stop(&failures->worker);
	worker_join(&failures->worker, WORKER_UNLIMITED);
	g_free(failures);
}

struct source *failure_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "failures",
		.poll = failure_source_poll,
		.close = failure_source_close,
	};
	const struct bpf_loader *loader = bpf_source_loader(host->kernel);
	struct bpf_program *program = loader ? bpf_loader_program(loader, "sample_failures") : NULL;

	if (!program || host->config->syscalls != SYSCALLS_AUTO)
		return NULL;

	struct failure_source *failures = g_new0(struct failure_source, 1);

	*failures = (struct failure_source){ { &ops, host }, .loader = loader, .program = program };
	if (worker_start(&failures->worker, "bpf-failures", run_sampler, failures, error))
		return &failures->source;
	g_free(failures);
	return NULL;
}
