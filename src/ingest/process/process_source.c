/* SPDX-License-Identifier: MIT */
/*
 * A source for what top shows and no tracepoint reports: the command lines, users and memory of
 * processes, and the machine's load. Before an interval ends, REQUEST_READ_PROCESSES names some of
 * the processes that have run, and the source reads those from /proc.
 *
 * Two workers do the reading. A command line waits for its process's memory map, and a user's name
 * perhaps for the network, so those have a worker of their own and cannot hold up the figures.
 */
#include <pwd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "event/event_queue.h"
#include "ingest/memory/cgroup_reader.h"
#include "ingest/perf/procfs.h"
#include "ingest/process/machine_reader.h"
#include "ingest/process/proc_status.h"
#include "ingest/source.h"

/* How long the end of an interval waits for a reading. What comes later counts in the next. */
#define WAIT_NS (20 * NS_PER_MS)
#define FIRST_WAIT_NS (500 * NS_PER_MS)
#define POLL_NS (NS_PER_MS / 2)
/* A worker that is stuck is sent this many jobs, and then no more until it answers. */
#define JOB_LIMIT 4
#define JOIN_NS (100 * NS_PER_MS)
#define PASSWD_BYTES 16384

enum reading_part {
	PART_STATUS,
	PART_TEXT,
	PART_COUNT
};

/* Both a job and its result. The strings of the results belong to it. */
struct process_reading {
	uint64_t time_ns;
	GArray *wants; /* of struct process_want; the two parts of a reading share it */
	GArray *samples; /* of struct process_sample */
	bool has_machine; /* PART_STATUS */
	struct machine_sample machine;
	GArray *cgroups; /* of struct cgroup_memory_sample */
	GArray *uids; /* PART_TEXT */
	GPtrArray *user_names; /* one for each uid; NULL where the user has none */
};

struct process_source {
	struct source source;
	struct procfs procfs;
	int cgroup_fd; /* or -1 */
	struct event_queue *queue;
	struct worker workers[PART_COUNT];
	int worker_count;
	int jobs[PART_COUNT]; /* sent and not yet answered */
	struct machine_reader machine_reader; /* the status worker's */
	struct intmap named_uids; /* a set: those that a worker has been asked for */
	uint64_t queued_ns;
	uint64_t awaited_ns; /* the sample that holds up the end of its interval, or 0 */
	uint64_t give_up_ns;
};

static void sample_clear(void *sample)
{
	g_free((char *)((struct process_sample *)sample)->cmdline);
}

static void reading_free(void *pointer)
{
	struct process_reading *reading = pointer;

	g_clear_pointer(&reading->wants, g_array_unref);
	g_clear_pointer(&reading->uids, g_array_unref);
	g_clear_pointer(&reading->cgroups, g_array_unref);
	g_array_unref(reading->samples);
	g_ptr_array_unref(reading->user_names);
	g_free((char *)reading->machine.interface);
	g_free(reading);
}

/* ---- The workers ---- */

static void read_status(struct process_source *source, struct process_reading *reading)
{
	reading->has_machine =
		machine_reader_read(&source->machine_reader, source->procfs.fd, &reading->machine);
	for (guint i = 0; i < reading->wants->len; i++) {
		struct process_sample sample;

		if (proc_status_read(source->procfs.fd,
				     &g_array_index(reading->wants, struct process_want, i),
				     &sample))
			g_array_append_val(reading->samples, sample);
	}
	reading->cgroups = cgroup_reader_read(source->cgroup_fd, reading->wants);
}

static char *user_name(uint32_t uid)
{
	char strings[PASSWD_BYTES];
	struct passwd entry, *found = NULL;

	getpwuid_r(uid, &entry, strings, sizeof(strings), &found);
	return found ? g_strdup(found->pw_name) : NULL;
}

static void read_text(struct process_source *source, struct process_reading *reading)
{
	for (guint i = 0; i < reading->uids->len; i++)
		g_ptr_array_add(reading->user_names,
				user_name(g_array_index(reading->uids, uint32_t, i)));
	for (guint i = 0; reading->wants && i < reading->wants->len; i++) {
		const struct process_want *want =
			&g_array_index(reading->wants, struct process_want, i);
		struct process_sample sample = { .tid = want->tid };

		if (want->wants_cmdline &&
		    (sample.cmdline = proc_status_new_cmdline(source->procfs.fd, want)))
			g_array_append_val(reading->samples, sample);
	}
}

static void *run_worker(struct process_source *source, enum reading_part part)
{
	struct worker *worker = &source->workers[part];

	source_raise_priority();
	for (struct process_reading *job; (job = worker_take_job(worker, WORKER_UNLIMITED));) {
		(part == PART_STATUS ? read_status : read_text)(source, job);
		worker_reply(worker, job, WORKER_UNLIMITED);
	}
	return NULL;
}

static void *run_status_worker(void *source)
{
	return run_worker(source, PART_STATUS);
}

static void *run_text_worker(void *source)
{
	return run_worker(source, PART_TEXT);
}

/* ---- Asking ---- */

/* `wants` and `uids` may be NULL. */
static void send_job(struct process_source *source, enum reading_part part, uint64_t time_ns,
		     GArray *wants, GArray *uids)
{
	struct process_reading *reading = g_new(struct process_reading, 1);

	*reading = (struct process_reading){
		.time_ns = time_ns,
		.wants = wants ? g_array_ref(wants) : NULL,
		.samples = g_array_new(false, false, sizeof(struct process_sample)),
		.uids = uids ? g_array_ref(uids) : NULL,
		.user_names = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(reading->samples, sample_clear);
	source->jobs[part]++;
	worker_send(&source->workers[part], reading, WORKER_UNLIMITED);
}

/* Appends the uid unless its name has been asked for. */
static void want_name(struct process_source *source, GArray *uids, uint32_t uid)
{
	if (source->named_uids.count < PROCESS_USER_LIMIT &&
	    !intmap_put(&source->named_uids, uid, source))
		g_array_append_val(uids, uid);
}

static void process_request(struct source *base, const struct request *request)
{
	struct process_source *source = (struct process_source *)base;
	const struct process_wants *wants = request->wants;

	if (request->type != REQUEST_READ_PROCESSES)
		return;

	g_autoptr(GArray) uids = g_array_new(false, false, sizeof(uint32_t));
	uint64_t wait_ns = source->give_up_ns ? WAIT_NS : FIRST_WAIT_NS;

	source->give_up_ns = MAX(source->give_up_ns, clock_now_ns() + wait_ns);
	if (source->jobs[PART_STATUS] < JOB_LIMIT)
		send_job(source, PART_STATUS, wants->time_ns, wants->processes, NULL);
	if (source->jobs[PART_TEXT] >= JOB_LIMIT)
		return;
	for (guint i = 0; i < wants->uids->len; i++)
		want_name(source, uids, g_array_index(wants->uids, uint32_t, i));
	send_job(source, PART_TEXT, wants->time_ns, wants->processes, uids);
}

/* ---- Results ---- */

static void queue_reading(struct process_source *source, const struct process_reading *reading)
{
	struct event_queue *queue = source->queue;
	g_autoptr(GArray) uids = g_array_new(false, false, sizeof(uint32_t));
	uint64_t time_ns = MAX(reading->time_ns, merge_released_ns(queue->merge));

	source->queued_ns = time_ns = MAX(time_ns, source->queued_ns);
	for (guint i = 0; i < reading->user_names->len; i++)
		if (reading->user_names->pdata[i])
			event_queue_name(queue, time_ns, NAME_USER,
					 g_array_index(reading->uids, uint32_t, i),
					 reading->user_names->pdata[i]);
	for (guint i = 0; i < reading->samples->len; i++) {
		struct process_sample *sample =
			&g_array_index(reading->samples, struct process_sample, i);
		struct event *event = event_queue_push(queue, EVENT_PROCESS, time_ns);

		sample->asked_ns = reading->time_ns;
		event->process = event_buffer_copy(queue->buffer, sample, sizeof(*sample));
		if (sample->cmdline)
			event_buffer_own(queue->buffer, (char *)g_steal_pointer(&sample->cmdline),
					 0);
		if (sample->known & PROCESS_UID)
			want_name(source, uids, sample->uid);
	}
	if (uids->len)
		send_job(source, PART_TEXT, reading->time_ns, NULL, uids);
}

static void queue_machine(struct process_source *source, struct machine_sample *sample)
{
	struct event_queue *queue = source->queue;
	struct event *event = event_queue_push(queue, EVENT_MACHINE, source->queued_ns);

	event->machine = event_buffer_copy(queue->buffer, sample, sizeof(*sample));
	if (sample->interface)
		event_buffer_own(queue->buffer, (char *)g_steal_pointer(&sample->interface), 0);
}

static void take_results(struct process_source *source, enum reading_part part)
{
	for (struct process_reading *reading;
	     source->jobs[part] && (reading = worker_take_result(&source->workers[part]));) {
		source->jobs[part]--;
		queue_reading(source, reading);
		cgroup_reader_queue(source->queue, source->queued_ns, reading->cgroups);
		if (reading->has_machine)
			queue_machine(source, &reading->machine);
		reading_free(reading);
	}
}

static bool is_reading(const struct process_source *source)
{
	return source->jobs[PART_STATUS] || source->jobs[PART_TEXT];
}

static bool process_poll(struct source *base, uint64_t now_ns, struct source_progress *progress,
			 GError **error G_GNUC_UNUSED)
{
	struct process_source *source = (struct process_source *)base;

	take_results(source, PART_STATUS);
	take_results(source, PART_TEXT);
	if (!is_reading(source) || now_ns >= source->give_up_ns)
		source->awaited_ns = 0;
	if (source->awaited_ns) {
		progress->ready_ns = source->awaited_ns;
		progress->poll_in_ns = POLL_NS;
	}
	return true;
}

static void process_sample(struct source *base, uint64_t time_ns)
{
	struct process_source *source = (struct process_source *)base;

	source->awaited_ns = is_reading(source) ? time_ns : 0;
}

static void process_close(struct source *base)
{
	struct process_source *source = (struct process_source *)base;
	bool joined = true;

	event_queue_free(source->queue);
	intmap_clear(&source->named_uids, NULL);
	for (struct worker *worker = source->workers;
	     worker < source->workers + source->worker_count; worker++) {
		worker_stop(worker);
		if (worker_join(worker, JOIN_NS))
			g_queue_clear_full(&worker->results, reading_free);
		else
			joined = false;
	}
	/* A worker that is stuck still uses the source. */
	if (!joined)
		return;
	machine_reader_clear(&source->machine_reader);
	if (source->cgroup_fd >= 0)
		close(source->cgroup_fd);
	procfs_close(&source->procfs);
	g_free(source);
}

struct source *process_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = { .name = "process",
					       .poll = process_poll,
					       .sample = process_sample,
					       .request = process_request,
					       .close = process_close };
	struct process_source *source = g_new0(struct process_source, 1);
	g_autoptr(GError) failure = NULL;

	if (!procfs_open(&source->procfs, &failure)) {
		source_notice(host, "processes", "users, memory and the load are unknown: %s",
			      failure->message);
		g_free(source);
		return NULL;
	}
	source->source = (struct source){ &ops, host };
	source->cgroup_fd = cgroup_reader_open(source->procfs.fd);
	source->queue = event_queue_new(host->merge, RANK_SAMPLES);
	source->worker_count = worker_start(&source->workers[PART_STATUS], "proc-status",
					    run_status_worker, source, error);
	if (source->worker_count)
		source->worker_count += worker_start(&source->workers[PART_TEXT], "proc-cmdline",
						     run_text_worker, source, error);
	if (source->worker_count == PART_COUNT)
		return &source->source;
	process_close(&source->source);
	return NULL;
}
