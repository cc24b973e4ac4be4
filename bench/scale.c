/* SPDX-License-Identifier: MIT */
/*
 * Prints the nanoseconds that a synthetic event costs in the merge, the state and its snapshots.
 * Threads take turns on their CPU: each is woken, waits behind RUNNABLE - 1 others, makes SYSCALLS
 * syscalls and sleeps. Every thread is active in every interval, which is the worst case.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "event/merge.h"
#include "state/state.h"

#define BATCH 128
#define SYSCALL_KINDS 4
#define EVENTS_PER_INTERVAL 8000000
#define INTERVALS 3

struct load {
	uint32_t cpus;
	uint32_t threads_per_cpu;
	uint32_t runnable;
	uint32_t syscalls;
};

struct generator {
	struct stream stream;
	const struct load *load;
	uint16_t cpu;
	uint32_t turn;
	uint32_t random;
	uint64_t time_ns;
	struct event *end;
	struct event events[BATCH];
};

static int32_t tid_at(const struct generator *generator, uint32_t turn)
{
	const struct load *load = generator->load;

	return (int32_t)(1 + generator->cpu + turn % load->threads_per_cpu * load->cpus);
}

/* A microsecond apart on average. */
static struct event *add(struct generator *generator, enum event_type type)
{
	struct event *event = generator->end++;

	generator->random = generator->random * 1664525 + 1013904223;
	generator->time_ns += 488 + (generator->random >> 22);
	event->time_ns = generator->time_ns;
	event->type = type;
	event->cpu = generator->cpu;
	return event;
}

static void add_turn(struct generator *generator)
{
	uint32_t turn = generator->turn++;
	struct event *event;

	for (uint32_t i = 0; i < generator->load->syscalls; i++) {
		add(generator, EVENT_SYSCALL_ENTER)->call =
			(struct call){ .id = i % SYSCALL_KINDS };
		event = add(generator, EVENT_SYSCALL_EXIT);
		event->result.id = i % SYSCALL_KINDS;
		event->result.value = 0;
	}
	event = add(generator, EVENT_WAKE);
	event->task =
		(typeof(event->task)){ tid_at(generator, turn + generator->load->runnable - 1),
				       generator->cpu, NULL };
	add(generator, EVENT_SWITCH)->sw = (struct switch_event){
		.prev_tid = tid_at(generator, turn),
		.next_tid = tid_at(generator, turn + 1),
		.next_prio = PRIO_UNKNOWN,
		.prev_state = TASK_SLEEPING,
		.syscall = SYSCALL_UNKNOWN,
	};
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct generator *generator = (struct generator *)stream;

	*events = generator->end = generator->events;
	while (generator->end + 2 * generator->load->syscalls + 2 <= generator->events + BATCH)
		add_turn(generator);
	return generator->end - generator->events;
}

static void set_scene(struct state *state, const struct load *load)
{
	static const char *const names[SYSCALL_KINDS] = { "getpid", "mmap", "futex", "epoll_wait" };
	struct event event = { .time_ns = NS_PER_S,
			       .type = EVENT_CAPTURE,
			       .cpu = EVENT_NO_CPU,
			       .capture.capabilities = ~0U };

	state_feed(state, &event, 1);
	event.type = EVENT_NAME;
	for (uint64_t id = 0; id < SYSCALL_KINDS; id++) {
		event.naming = (typeof(event.naming)){ id, names[id], NAME_SYSCALL };
		state_feed(state, &event, 1);
	}
	event.type = EVENT_THREAD;
	for (uint32_t tid = 1; tid <= load->cpus * load->threads_per_cpu; tid++) {
		struct task_info info = task_info_of((int32_t)tid);

		info.pid = 1;
		info.state = TASK_SLEEPING;
		g_strlcpy(info.comm, "worker", COMM_SIZE);
		event.thread = &info;
		state_feed(state, &event, 1);
	}
}

static double measure(const struct load *load)
{
	struct state *state = state_new(&(struct state_config){ .source = "synthetic" });
	struct merge *merge = merge_new();
	g_autofree struct generator *generators = g_new0(struct generator, load->cpus);
	uint64_t start_ns = 0, events = 0, end_ns = NS_PER_S;

	set_scene(state, load);
	for (uint32_t cpu = 0; cpu < load->cpus; cpu++) {
		generators[cpu] = (struct generator){ .stream = { .refill = refill,
								  .rank = RANK_KERNEL(cpu) },
						      .load = load,
						      .cpu = cpu,
						      .random = cpu,
						      .time_ns = NS_PER_S };
		merge_add(merge, &generators[cpu].stream);
	}
	/* The first interval warms up. */
	for (int i = 0; i <= INTERVALS; i++) {
		end_ns += EVENTS_PER_INTERVAL / load->cpus * NS_PER_US;
		merge_run(merge, end_ns, UINT64_MAX, state_feed, state);

		struct snapshot *snapshot = state_end_interval(state, end_ns);

		events += i ? snapshot->events : 0;
		snapshot_unref(snapshot);
		if (!i)
			start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	}

	double ns = (double)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / (double)events;

	merge_free(merge);
	state_free(state);
	return ns;
}

int main(int argc, char **argv)
{
	uint32_t numbers[4] = { 0 };

	for (int i = 1; i < argc && i <= 4; i++)
		numbers[i - 1] = strtoul(argv[i], NULL, 10);

	struct load load = { numbers[0], numbers[0] ? numbers[1] / numbers[0] : 0, numbers[2],
			     numbers[3] };

	if (argc != 5 || !load.cpus || load.cpus > CPU_LIMIT || load.runnable < 2 ||
	    load.runnable > load.threads_per_cpu || 2 * load.syscalls + 2 > BATCH) {
		fprintf(stderr, "usage: scale CPUS THREADS RUNNABLE SYSCALLS\n");
		return 2;
	}
	printf("%.1f\n", measure(&load));
	return 0;
}
