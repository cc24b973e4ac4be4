/* SPDX-License-Identifier: MIT */
/*
 * A source for what no tracepoint reports: the host's name, the online CPUs and steal time. Reading
 * /proc/stat is slow on a big machine, so a worker reads, and the capture thread parses its text.
 * The list of online CPUs takes no lock, and is read whenever the capture thread is awake anyway.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "base/worker.h"
#include "event/event_queue.h"
#include "ingest/source.h"

#define HOTPLUG_CHECK_NS (100 * NS_PER_MS)
/* How long the end of an interval waits for steal time. What comes later counts in the next. */
#define STEAL_WAIT_NS (20 * NS_PER_MS)
#define STEAL_POLL_NS (NS_PER_MS / 4)
#define WAITING_LIMIT 16
#define STEAL_COLUMN 8
#define STAT_LINE_BYTES 256

/* The text of one of the two files. That of /proc/stat is a job and a result of the worker. */
struct machine_reading {
	int fd;
	uint64_t time_ns; /* for its events */
	char text[];
};

struct machine_source {
	struct source source;
	struct event_queue *queue;
	struct event_queue *hotplug; /* its events are stamped later than the samples */
	struct worker worker;
	bool has_worker;
	int online_fd;
	int stat_fd;
	uint32_t cpu_count; /* the possible ones */
	size_t text_size;
	bool has_sampled;
	uint64_t awaited_ns; /* the time of the sample that the worker is reading, or 0 */
	uint64_t give_up_ns;
	uint64_t next_check_ns;
	char *last_online;
	bool has_changed; /* at the last check */
};

static struct machine_reading *new_reading(const struct machine_source *machine, int fd,
					   uint64_t time_ns)
{
	struct machine_reading *reading = g_malloc(sizeof(*reading) + machine->text_size);

	reading->fd = fd;
	reading->time_ns = time_ns;
	return reading;
}

static struct machine_reading *fill(const struct machine_source *machine,
				    struct machine_reading *reading)
{
	ssize_t got = pread(reading->fd, reading->text, machine->text_size - 1, 0);

	reading->text[MAX(got, 0)] = '\0';
	return reading;
}

static void *run_worker(void *context)
{
	struct machine_source *machine = context;

	source_raise_priority();
	for (void *job; (job = worker_take_job(&machine->worker, WORKER_UNLIMITED));)
		worker_reply(&machine->worker, fill(machine, job), WAITING_LIMIT);
	return NULL;
}

static void queue_value(struct event_queue *queue, enum event_type type, uint64_t time_ns,
			uint16_t cpu, uint64_t value)
{
	struct event *event = event_queue_push(queue, type, time_ns);

	event->cpu = cpu;
	event->value = value;
}

static void queue_online(struct machine_source *machine, uint64_t time_ns, const char *list)
{
	bool online[CPU_LIMIT] = { false };
	bool changed = g_strcmp0(list, machine->last_online);

	if (!cpulist_parse(list, online, CPU_LIMIT))
		return;
	/* A late event from a CPU that went down marks it online again, so offline is said twice.
	 */
	for (uint32_t cpu = 0; cpu < machine->cpu_count; cpu++)
		if (changed || (machine->has_changed && !online[cpu]))
			queue_value(machine->hotplug, EVENT_CPU, time_ns, cpu, online[cpu]);
	machine->has_changed = changed;
	g_free(machine->last_online);
	machine->last_online = g_strdup(list);
}

static void queue_steal(struct machine_source *machine, uint64_t time_ns, char *at)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);

	while ((at = strstr(at, "\ncpu"))) {
		uint64_t cpu = g_ascii_strtoull(at + strlen("\ncpu"), &at, 10), ticks = 0;

		for (int column = 0; column < STEAL_COLUMN; column++)
			ticks = g_ascii_strtoull(at, &at, 10);
		if (cpu < machine->cpu_count)
			queue_value(machine->queue, EVENT_STEAL, time_ns, cpu, ticks * tick_ns);
	}
}

static void take_reading(struct machine_source *machine, struct machine_reading *reading)
{
	if (reading->fd == machine->online_fd)
		queue_online(machine, reading->time_ns, reading->text);
	else
		queue_steal(machine, reading->time_ns, reading->text);
	if (reading->time_ns == machine->awaited_ns)
		machine->awaited_ns = 0;
	g_free(reading);
}

static void check_online(struct machine_source *machine, uint64_t time_ns)
{
	take_reading(machine, fill(machine, new_reading(machine, machine->online_fd, time_ns)));
	machine->next_check_ns = time_ns + HOTPLUG_CHECK_NS;
}

static bool machine_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
			 GError **error G_GNUC_UNUSED)
{
	struct machine_source *machine = (struct machine_source *)source;

	for (void *reading; (reading = worker_take_result(&machine->worker));)
		take_reading(machine, reading);
	if (now_ns >= machine->next_check_ns)
		check_online(machine, now_ns);
	if (machine->awaited_ns && now_ns < machine->give_up_ns) {
		progress->ready_ns = machine->awaited_ns;
		progress->poll_in_ns = STEAL_POLL_NS;
	}
	return true;
}

static void machine_sample(struct source *source, uint64_t time_ns)
{
	struct machine_source *machine = (struct machine_source *)source;
	struct machine_reading *steal = new_reading(machine, machine->stat_fd, time_ns);

	/* The first sample is taken on the main thread, before the capture starts. */
	if (!machine->has_sampled) {
		check_online(machine, time_ns);
		take_reading(machine, fill(machine, steal));
		machine->has_sampled = true;
	} else if (worker_send(&machine->worker, steal, WAITING_LIMIT)) {
		machine->awaited_ns = time_ns;
		machine->give_up_ns = clock_now_ns() + STEAL_WAIT_NS;
	} else {
		g_free(steal); /* the counts only grow, so the next reading makes up for it */
	}
}

static void machine_close(struct source *source)
{
	struct machine_source *machine = (struct machine_source *)source;

	if (machine->has_worker) {
		worker_stop(&machine->worker);
		worker_join(&machine->worker, WORKER_UNLIMITED);
		g_queue_clear_full(&machine->worker.jobs, g_free);
		g_queue_clear_full(&machine->worker.results, g_free);
	}
	event_queue_free(machine->queue);
	event_queue_free(machine->hotplug);
	if (machine->online_fd >= 0)
		close(machine->online_fd);
	if (machine->stat_fd >= 0)
		close(machine->stat_fd);
	g_free(machine->last_online);
	g_free(machine);
}

struct source *machine_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = { .name = "machine",
					       .poll = machine_poll,
					       .sample = machine_sample,
					       .close = machine_close };
	struct machine_source *machine = g_new0(struct machine_source, 1);
	g_autofree char *possible = NULL;
	bool cpus[CPU_LIMIT];

	machine->source = (struct source){ &ops, host };
	machine->queue = event_queue_new(host->merge, RANK_SAMPLES);
	machine->hotplug = event_queue_new(host->merge, RANK_SAMPLES);
	if (g_file_get_contents("/sys/devices/system/cpu/possible", &possible, NULL, NULL))
		machine->cpu_count = cpulist_parse(possible, cpus, CPU_LIMIT);
	machine->online_fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
	machine->stat_fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	machine->text_size = (machine->cpu_count + 2) * STAT_LINE_BYTES;
	event_queue_name(machine->queue, clock_now_ns(), NAME_HOST, 0, g_get_host_name());
	machine->has_worker = worker_start(&machine->worker, "machine", run_worker, machine, error);
	if (machine->has_worker)
		return &machine->source;
	machine_close(&machine->source);
	return NULL;
}
