/* SPDX-License-Identifier: MIT */
/*
 * --perf-counter: one group of counters on each CPU, whose leader samples them all at each context
 * switch. The kernel does that just after sched_switch, so the growth is the outgoing thread's.
 */
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "event/event_queue.h"
#include "ingest/perf/perf_rings.h"
#include "ingest/perf/pmu_events.h"
#include "ingest/source.h"

#define RING_BYTES (UINT64_C(2) << 20)
/* A sample this soon after an interval's end may be that of a switch from before it. */
#define SWITCH_TO_SAMPLE_NS (10 * NS_PER_US)

/* The kernel's PERF_FORMAT_GROUP layout. */
struct pmu_reading {
	uint64_t count;
	uint64_t values[1 + PERF_COUNTER_LIMIT];
};

struct pmu_cpu {
	int leader_fd;
	bool has_last; /* false after a loss, when the growth cannot be attributed */
	uint64_t last[PERF_COUNTER_LIMIT];
	/* the total growth that was attributed to threads */
	uint64_t attributed[PERF_COUNTER_LIMIT];
	uint64_t last_ns;

	/* An interval's end that the stream has yet to reach, and the counts soon after it. */
	uint64_t end_ns;
	uint64_t read_ns;
	struct pmu_reading end_reading;
};

struct pmu_counter {
	const char *name;
	struct pmu_event kind;
	uint32_t group_index; /* 0 is the leader */
};

struct pmu_source {
	struct source source;
	struct perf_rings rings;
	struct event_queue *names;
	struct event_queue *ends;
	struct pmu_counter counters[PERF_COUNTER_LIMIT];
	uint32_t count;
	uint32_t group_size;
	struct pmu_cpu *cpus[CPU_LIMIT];
	bool stopped;
};

static uint32_t emit_counts(struct perf_ring *ring, const struct pmu_reading *reading,
			    uint64_t time_ns, int32_t tid, struct event *events)
{
	struct pmu_source *self = ring->owner;
	struct pmu_cpu *cpu = self->cpus[ring->cpu];
	uint32_t count = 0;

	for (uint32_t i = 0; i < self->count; i++) {
		uint64_t value = reading->values[self->counters[i].group_index];
		bool grew = cpu->has_last && value > cpu->last[i];

		cpu->attributed[i] += grew ? value - cpu->last[i] : 0;
		if (grew || !cpu->has_last)
			cpu->last[i] = value;
		else if (i) /* the first marks the switch, for end_from_batch() */
			continue;
		events[count++] = (struct event){ .time_ns = time_ns,
						  .type = EVENT_PERF,
						  .flags = EVENT_UNCOUNTED,
						  .cpu = ring->cpu,
						  .perf = { i, tid, cpu->attributed[i] } };
	}
	cpu->has_last = true;
	return count;
}

static uint32_t end_interval(struct perf_ring *ring, const struct pmu_reading *reading,
			     struct event *events)
{
	struct pmu_cpu *cpu = ((struct pmu_source *)ring->owner)->cpus[ring->cpu];
	uint64_t end_ns = cpu->end_ns;

	cpu->end_ns = 0;
	return emit_counts(ring, reading, end_ns, ID_UNKNOWN, events);
}

static uint32_t decode(struct perf_ring *ring, const struct perf_sample *sample,
		       struct event *events)
{
	struct pmu_source *self = ring->owner;
	struct pmu_cpu *cpu = self->cpus[ring->cpu];
	const struct pmu_reading *reading = (const void *)sample->rest;
	uint64_t time_ns = ring->last_ns;
	uint32_t count = 0;

	if (sample->header.size < sizeof(*sample) + (1 + self->group_size) * sizeof(uint64_t))
		return 0;
	/* If this switch came before the read, that read includes the next thread's share. */
	if (cpu->end_ns && time_ns > cpu->end_ns + SWITCH_TO_SAMPLE_NS)
		count = end_interval(ring, time_ns < cpu->read_ns ? reading : &cpu->end_reading,
				     events);
	else if (time_ns > cpu->end_ns)
		cpu->end_ns = 0;
	cpu->last_ns = time_ns;
	return count + emit_counts(ring, reading, time_ns, PERF_OUTGOING, events + count);
}

static uint32_t on_empty(struct perf_ring *ring, struct event *events)
{
	struct pmu_cpu *cpu = ((struct pmu_source *)ring->owner)->cpus[ring->cpu];

	if (!cpu->end_ns || ring->in_loss)
		return 0;
	return end_interval(ring, &cpu->end_reading, events);
}

static uint32_t loss(struct perf_ring *ring, bool ended, uint64_t count, uint64_t time_ns,
		     struct event *event)
{
	struct pmu_cpu *cpu = ((struct pmu_source *)ring->owner)->cpus[ring->cpu];

	cpu->has_last = false;
	cpu->end_ns = 0;
	return perf_ring_report_dropped(ring, ended, count, time_ns, event);
}

static const struct perf_ring_ops perf_ring_ops = { .decode = decode,
						    .loss = loss,
						    .on_empty = on_empty };

static struct perf_event_attr member_attr(struct pmu_event kind)
{
	struct perf_event_attr attr = perf_sampling_attr(kind.type, kind.config, 0);

	attr.sample_period = 0;
	attr.disabled = 0;
	return attr;
}

static bool open_events(struct perf_cpu *ring, GError **error)
{
	struct pmu_source *self = ring->ring.owner;
	struct perf_event_attr attr = perf_sampling_attr(
		PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_SAMPLE_READ);
	struct pmu_cpu **cpu = &self->cpus[ring->ring.cpu];

	if (!*cpu)
		*cpu = g_new0(struct pmu_cpu, 1);
	attr.read_format = PERF_FORMAT_GROUP;
	/* A multiplexed group would miss switches. */
	attr.pinned = 1;
	(*cpu)->leader_fd = perf_cpu_open_event(ring, 0, &attr, -1);
	if ((*cpu)->leader_fd < 0)
		return perf_fail(error, "perf counters");
	for (uint32_t i = 0; i < self->count; i++) {
		attr = member_attr(self->counters[i].kind);
		if (!self->counters[i].group_index ||
		    perf_cpu_open_event(ring, 0, &attr, (*cpu)->leader_fd) >= 0)
			continue;
		if (errno != EINVAL && errno != ENOSPC)
			return perf_fail(error, self->counters[i].name);
		return error_set(error, ERROR_UNSUPPORTED,
				 "CPU %u cannot count %s along with the others: ask for fewer",
				 ring->ring.cpu, self->counters[i].name);
	}
	return true;
}

/* The merge has read ahead to the first switch after the interval's end, which has the counts. */
static void end_from_batch(struct pmu_source *self, const struct perf_ring *ring, uint64_t end_ns)
{
	const struct event *first;
	uint32_t count = merge_pending(self->source.host->merge, &ring->stream, &first);

	for (; count && first->time_ns <= end_ns; count--)
		first++;
	for (const struct event *event = first; count; event++, count--) {
		if (event->type != EVENT_PERF || event->time_ns != first->time_ns ||
		    event->time_ns <= end_ns + SWITCH_TO_SAMPLE_NS)
			return;

		struct event *copy = event_queue_push(self->ends, EVENT_PERF, end_ns);

		copy->cpu = event->cpu;
		copy->perf = event->perf;
		copy->perf.tid = ID_UNKNOWN;
	}
}

static void read_counters(struct pmu_source *self, uint16_t number)
{
	struct pmu_cpu *cpu = self->cpus[number];

	cpu->read_ns = read(cpu->leader_fd, &cpu->end_reading, sizeof(cpu->end_reading)) > 0
			       ? clock_now_ns()
			       : 0;
	if (!cpu->read_ns)
		source_notice(
			self->source.host, "perf counters taken",
			"perf counters have stopped on CPU %u: something else holds its hardware counters; ask for fewer",
			number);
}

static void sample_source(struct source *source, uint64_t time_ns)
{
	struct pmu_source *self = (struct pmu_source *)source;

	perf_rings_for_each(ring, &self->rings, PERF_CPU_ACTIVE, PERF_CPU_DEAD) {
		struct pmu_cpu *cpu = self->cpus[ring->ring.cpu];

		if (cpu->last_ns > time_ns)
			end_from_batch(self, &ring->ring, time_ns);
		if (ring->state == PERF_CPU_DEAD || cpu->last_ns > time_ns)
			continue;
		if (!self->stopped)
			read_counters(self, ring->ring.cpu);
		cpu->end_ns = cpu->read_ns ? time_ns : 0;
	}
}

static bool poll_source(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error G_GNUC_UNUSED)
{
	struct pmu_source *self = (struct pmu_source *)source;

	if (!self->stopped) {
		perf_rings_poll(&self->rings);
		progress->ready_ns = now_ns - SOURCE_LAG_NS;
		progress->poll_in_ns = perf_rings_poll_in_ns(&self->rings);
	}
	return true;
}

static void stop_source(struct source *source)
{
	struct pmu_source *self = (struct pmu_source *)source;

	/* The last sample comes after the counters have been closed. */
	perf_rings_for_each(ring, &self->rings, PERF_CPU_ACTIVE, PERF_CPU_ACTIVE)
		read_counters(self, ring->ring.cpu);
	perf_rings_stop(&self->rings);
	self->stopped = true;
}

static void close_source(struct source *source)
{
	struct pmu_source *self = (struct pmu_source *)source;

	perf_rings_close(&self->rings);
	event_queue_free(self->names);
	event_queue_free(self->ends);
	for (uint32_t cpu = 0; cpu < self->rings.cpu_count; cpu++)
		g_free(self->cpus[cpu]);
	g_free(self);
}

static const struct source_ops ops = {
	.name = "counters",
	.poll = poll_source,
	.sample = sample_source,
	.stop = stop_source,
	.close = close_source,
};

static bool parse_counters(struct pmu_source *self, char **names, GError **error)
{
	for (char **name = names; *name; name++) {
		struct pmu_counter counter = { .name = *name };

		if (!pmu_event_parse(*name, &counter.kind, error))
			return false;
		if (g_strv_contains((const char *const *)name + 1, *name))
			continue;
		if (self->count == PERF_COUNTER_LIMIT)
			return error_set(error, ERROR_USAGE, "at most %d perf counters at once",
					 PERF_COUNTER_LIMIT);
		/* The leader counts switches; a member could be read before its own increment. */
		if (counter.kind.type != PERF_TYPE_SOFTWARE ||
		    counter.kind.config != PERF_COUNT_SW_CONTEXT_SWITCHES)
			counter.group_index = self->group_size++;
		self->counters[self->count++] = counter;
	}
	return true;
}

static bool can_count(struct pmu_event kind)
{
	struct perf_event_attr attr = member_attr(kind);
	int fd = perf_open(&attr, MAX(sched_getcpu(), 0), -1);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static bool check_counter(const struct pmu_counter *counter, GError **error)
{
	if (can_count(counter->kind))
		return true;
	if (errno != ENOENT && errno != EOPNOTSUPP && errno != EINVAL && errno != ENODEV)
		return perf_fail(error, "perf counters");
	if (can_count((struct pmu_event){ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES }))
		return error_set(error, ERROR_UNSUPPORTED,
				 "this CPU cannot count %s: 'perf list' shows what it can",
				 counter->name);

	g_autofree char *software = pmu_event_names(PERF_TYPE_SOFTWARE);

	return error_set(
		error, ERROR_UNSUPPORTED,
		"cannot count %s: this machine has no hardware counters (PMU), as is usual in a virtual one. The software counters work: %s",
		counter->name, software);
}

static bool start(struct pmu_source *self, struct source_host *host, GError **error)
{
	struct perf_rings_config config = { .ops = &perf_ring_ops,
					    .owner = self,
					    .merge = host->merge,
					    .first_rank = RANK_APP(0),
					    .wanted_bytes = host->config->buffer_bytes,
					    .default_bytes = RING_BYTES,
					    .open_events = open_events };

	if (!parse_counters(self, host->config->perf_counters, error))
		return false;
	for (uint32_t i = 0; i < self->count; i++) {
		if (!check_counter(&self->counters[i], error))
			return false;
		event_queue_name(self->names, clock_now_ns(), NAME_PERF, i, self->counters[i].name);
	}
	return perf_rings_open(&self->rings, &config, error) &&
	       perf_rings_start(&self->rings, error);
}

struct source *pmu_source_open(struct source_host *host, GError **error)
{
	if (!host->config->perf_counters)
		return NULL;

	struct pmu_source *self = g_new0(struct pmu_source, 1);

	self->source = (struct source){ &ops, host };
	self->names = event_queue_new(host->merge, RANK_SETUP);
	self->ends = event_queue_new(host->merge, RANK_SAMPLES);
	self->group_size = 1;
	if (!start(self, host, error)) {
		close_source(&self->source);
		return NULL;
	}
	return &self->source;
}
