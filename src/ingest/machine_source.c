/* SPDX-License-Identifier: MIT */
/* A source for what no tracepoint reports: the host's name, the online CPUs and steal time. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "event/event_queue.h"
#include "ingest/source.h"

#define HOTPLUG_CHECK_NS (100 * NS_PER_MS)
#define STEAL_COLUMN 8
#define STAT_LINE_BYTES 256

struct machine_source {
	struct source source;
	struct event_queue *queue;
	struct event_queue *hotplug; /* its events are stamped later than the samples */
	uint64_t next_check_ns;
	int online_fd;
	int stat_fd;
	uint32_t cpu_count; /* the possible ones */
	char *last_online;
	bool has_changed; /* at the last check */
	char *text;
	size_t text_size;
};

static const char *reread(struct machine_source *machine, int fd)
{
	ssize_t got = fd >= 0 ? pread(fd, machine->text, machine->text_size - 1, 0) : -1;

	machine->text[MAX(got, 0)] = '\0';
	return machine->text;
}

static void queue_value(struct event_queue *queue, enum event_type type, uint64_t time_ns,
			uint16_t cpu, uint64_t value)
{
	struct event *event = event_queue_push(queue, type, time_ns);

	event->cpu = cpu;
	event->value = value;
}

static void sample_online(struct machine_source *machine, uint64_t time_ns)
{
	const char *list = reread(machine, machine->online_fd);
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

static void sample_steal(struct machine_source *machine, uint64_t time_ns)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	char *at = (char *)reread(machine, machine->stat_fd);

	while ((at = strstr(at, "\ncpu"))) {
		uint64_t cpu = g_ascii_strtoull(at + strlen("\ncpu"), &at, 10), ticks = 0;

		for (int column = 0; column < STEAL_COLUMN; column++)
			ticks = g_ascii_strtoull(at, &at, 10);
		if (cpu < machine->cpu_count)
			queue_value(machine->queue, EVENT_STEAL, time_ns, cpu, ticks * tick_ns);
	}
}

static bool machine_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
			 GError **error)
{
	struct machine_source *machine = (struct machine_source *)source;

	(void)progress;
	(void)error;
	if (now_ns >= machine->next_check_ns) {
		sample_online(machine, now_ns);
		machine->next_check_ns = now_ns + HOTPLUG_CHECK_NS;
	}
	return true;
}

static void machine_sample(struct source *source, uint64_t time_ns)
{
	struct machine_source *machine = (struct machine_source *)source;

	if (!machine->last_online)
		sample_online(machine, time_ns);
	sample_steal(machine, time_ns);
}

static void machine_close(struct source *source)
{
	struct machine_source *machine = (struct machine_source *)source;

	event_queue_free(machine->queue);
	event_queue_free(machine->hotplug);
	if (machine->online_fd >= 0)
		close(machine->online_fd);
	if (machine->stat_fd >= 0)
		close(machine->stat_fd);
	g_free(machine->last_online);
	g_free(machine->text);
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

	(void)error;
	machine->source = (struct source){ &ops, host };
	machine->queue = event_queue_new(host->merge, RANK_SAMPLES);
	machine->hotplug = event_queue_new(host->merge, RANK_SAMPLES);
	if (g_file_get_contents("/sys/devices/system/cpu/possible", &possible, NULL, NULL))
		machine->cpu_count = cpulist_parse(possible, cpus, CPU_LIMIT);
	machine->online_fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
	machine->stat_fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	machine->text_size = (machine->cpu_count + 2) * STAT_LINE_BYTES;
	machine->text = g_malloc(machine->text_size);
	event_queue_name(machine->queue, clock_now_ns(), NAME_HOST, 0, g_get_host_name());
	return &machine->source;
}
