/* SPDX-License-Identifier: MIT */
#include "ingest/net/socket_sweeper.h"

#include "base/clock.h"
#include "ingest/net/connection_table.h"
#include "ingest/source.h"

/* The probes outlast a stop by this, so that the last sweep is made with all of them. */
#define DETACH_DELAY_NS NS_PER_S
#define DELAYS_PER_SWEEP 4000

static void take_record(void *context, const struct named_socket_record *record)
{
	struct socket_sweeper *sweeper = context;

	if (record->socket.cause == CAUSE_SWEEP)
		holder_hashes_add(&sweeper->hashes, &record->socket);
	connection_table_take(sweeper->table, record);
}

static void hash_record(void *hashes, const struct named_socket_record *record)
{
	holder_hashes_add(hashes, &record->socket);
}

static bool is_unchanged(struct socket_sweeper *sweeper, const struct checked_process *process)
{
	struct holder_hashes now = { 0 };
	int code =
		socket_probes_sweep_thread(&sweeper->probes, process->local_tid, hash_record, &now);
	bool agree = !code && holder_hashes_agree(&sweeper->hashes, &now, process->pid);

	sweeper->sweeps_only_all |= now.by_pid.count > 1;
	holder_hashes_clear(&now);
	return agree;
}

static bool can_repeat(struct socket_sweeper *sweeper)
{
	for (uint32_t i = 0; i < sweeper->checked_count; i++)
		if (sweeper->sweeps_only_all || !is_unchanged(sweeper, &sweeper->checked[i]))
			return false;
	return true;
}

struct sweep_result *socket_sweeper_sweep(struct socket_sweeper *sweeper, bool may_repeat)
{
	struct socket_globals *shared = sweeper->probes.shared;
	struct sweep_result *result = g_new0(struct sweep_result, 1);
	uint64_t left_out = __atomic_load_n(&shared->left_out, __ATOMIC_RELAXED);

	socket_probes_drain(&sweeper->probes);
	__atomic_store_n(&shared->delay_budget, DELAYS_PER_SWEEP, __ATOMIC_RELAXED);

	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	result->is_repeat = may_repeat && can_repeat(sweeper);
	if (result->is_repeat) {
		shared->swept_ns = clock_now_ns() - sweeper->clock_offset_ns;
		connection_table_repeat(sweeper->table, shared->swept_ns);
	} else {
		holder_hashes_clear(&sweeper->hashes);
		result->error = socket_probes_sweep(&sweeper->probes);
	}
	result->report =
		connection_table_report(sweeper->table, shared->swept_ns, sweeper->least_coverage);
	sweeper->least_coverage = shared->coverage;
	result->report->left_out += left_out - sweeper->left_out;
	result->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	sweeper->left_out = left_out;
	return result;
}

static void *run_worker(void *context)
{
	struct socket_sweeper *sweeper = context;
	struct worker *worker = &sweeper->worker;
	uint64_t detach_ns = WORKER_UNLIMITED;

	source_raise_priority();
	for (int job; (job = GPOINTER_TO_INT(worker_take_job(worker, detach_ns)));) {
		if (job == JOB_SWEEP || job == JOB_SWEEP_IF_CHANGED)
			worker_reply(worker,
				     socket_sweeper_sweep(sweeper, job == JOB_SWEEP_IF_CHANGED),
				     WORKER_UNLIMITED);
		else if (job == JOB_DRAIN)
			socket_probes_drain(&sweeper->probes);
		else if (job == JOB_STOP)
			detach_ns = clock_now_ns() + DETACH_DELAY_NS;
		else
			socket_probes_cover(&sweeper->probes, job - JOB_COVER);
		sweeper->least_coverage =
			MIN(sweeper->least_coverage, sweeper->probes.shared->coverage);
	}
	if (!worker_is_stopping(worker))
		socket_probes_cover(&sweeper->probes, COVERAGE_SWEEPS);
	return NULL;
}

void socket_sweeper_send(struct socket_sweeper *sweeper, unsigned int job)
{
	worker_send(&sweeper->worker, GINT_TO_POINTER(job), WORKER_UNLIMITED);
}

void sweep_result_free(void *result)
{
	sweep_report_free(((struct sweep_result *)result)->report);
	g_free(result);
}

int socket_sweeper_attach(struct socket_sweeper *sweeper, int64_t clock_offset_ns)
{
	if (sweeper->load_error)
		return sweeper->load_error;

	int code = socket_probes_attach(&sweeper->probes);

	if (code)
		socket_probes_cover(&sweeper->probes, COVERAGE_SWEEPS);
	sweeper->clock_offset_ns = clock_offset_ns;
	sweeper->least_coverage = COVERAGE_PACKETS;
	return code;
}

static void release(struct socket_sweeper *sweeper)
{
	socket_probes_close(&sweeper->probes);
	connection_table_free(sweeper->table);
	holder_hashes_clear(&sweeper->hashes);
}

bool socket_sweeper_open(struct socket_sweeper *sweeper, GError **error)
{
	sweeper->table = connection_table_new(CONNECTION_LIMIT);
	sweeper->load_error = socket_probes_open(&sweeper->probes, take_record, sweeper);
	if (worker_start(&sweeper->worker, "sockets", run_worker, sweeper, error))
		return true;
	release(sweeper);
	return false;
}

void socket_sweeper_close(struct socket_sweeper *sweeper)
{
	worker_stop(&sweeper->worker);
	worker_join(&sweeper->worker, WORKER_UNLIMITED);
	g_queue_clear_full(&sweeper->worker.results, sweep_result_free);
	release(sweeper);
}
