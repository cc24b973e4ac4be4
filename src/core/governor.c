/* SPDX-License-Identifier: MIT */
#include "core/governor.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/*
 * Each CPU has a leaky bucket that drains at the budget. It holds this long's worth of budget, so a
 * short burst passes, and a storm is shed well within a second.
 */
#define BURST_NS (700 * NS_PER_MS)
/* A trial has a smaller bucket, so that a storm that is still there is soon left alone again. */
#define TRIAL_BURST_NS (50 * NS_PER_MS)
#define TRIAL_NS NS_PER_S
#define FIRST_PAUSE_NS (2 * NS_PER_S)
#define LONGEST_PAUSE_NS (32 * NS_PER_S)
/* Other probes do more than a syscall's, and run with colder caches. */
#define OTHER_EVENT_FACTOR 1.5

struct load {
	double syscall_ns; /* since the last decision */
	double other_ns;
	double bucket_ns;
	double sampled_ns; /* since the last sample */
};

struct governor {
	struct source_host *host;
	double event_ns;
	bool shed;
	uint64_t decided_ns;
	uint64_t trial_ns; /* when the next or present trial starts; 0 if there is none */
	uint64_t pause_ns;
	uint64_t sampled_at_ns;
	uint64_t own_cpu_ns;
	uint32_t cpu_count;
	struct load loads[];
};

struct governor *governor_new(struct source_host *host, uint32_t cpu_count)
{
	struct governor *governor = g_malloc0(sizeof(*governor) + cpu_count * sizeof(struct load));

	governor->host = host;
	governor->cpu_count = cpu_count;
	governor->event_ns = 100;
	return governor;
}

void governor_free(struct governor *governor)
{
	g_free(governor);
}

double governor_time_syscall(void)
{
	return source_time_syscall_ns();
}

void governor_calibrate(struct governor *governor, double before_ns, double after_ns)
{
	governor->event_ns = MAX((after_ns - before_ns) / 2, 30);
}

void governor_count(struct governor *governor, uint32_t cpu, uint64_t syscall_events,
		    uint64_t other_events)
{
	struct load *load = &governor->loads[cpu];
	double syscall_ns = (double)syscall_events * governor->event_ns;
	double other_ns = (double)other_events * governor->event_ns * OTHER_EVENT_FACTOR;

	load->syscall_ns += syscall_ns;
	load->other_ns += other_ns;
	load->sampled_ns += syscall_ns + other_ns;
}

/* The CPU whose bucket has overflowed, or -1. */
static int fill_buckets(struct governor *governor, double elapsed_ns)
{
	double budget = governor->host->config->max_overhead;
	double capacity_ns = budget * (double)(governor->trial_ns ? TRIAL_BURST_NS : BURST_NS);
	int over = -1;

	for (uint32_t cpu = 0; cpu < governor->cpu_count; cpu++) {
		struct load *load = &governor->loads[cpu];
		/* Shedding syscalls cannot undo more than they cost. */
		double excess_ns = load->syscall_ns + MIN(load->other_ns - budget * elapsed_ns, 0);

		if (load->syscall_ns < load->other_ns / 10)
			excess_ns = -budget * elapsed_ns;
		load->bucket_ns = governor->shed ? 0 : MAX(load->bucket_ns + excess_ns, 0);
		load->syscall_ns = load->other_ns = 0;
		if (load->bucket_ns > capacity_ns)
			over = (int)cpu;
	}
	return over;
}

static void shed(struct governor *governor, uint64_t now_ns, int cpu)
{
	if (!governor->trial_ns)
		source_notice(
			governor->host, "overhead",
			"syscalls are not traced for now: they cost CPU %d more than the %g%% of --max-overhead",
			cpu, 100 * governor->host->config->max_overhead);
	governor->pause_ns =
		governor->trial_ns ? MIN(2 * governor->pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
	governor->trial_ns = now_ns + governor->pause_ns;
	governor->shed = true;
}

bool governor_wants_syscalls(struct governor *governor, uint64_t now_ns)
{
	if (governor->host->config->max_overhead >= 1)
		return true;

	int over = fill_buckets(governor,
				governor->decided_ns ? (double)(now_ns - governor->decided_ns) : 0);

	governor->decided_ns = now_ns;
	if (governor->shed) {
		governor->shed = now_ns < governor->trial_ns;
		governor->trial_ns = MAX(governor->trial_ns, now_ns);
	} else if (over >= 0) {
		shed(governor, now_ns, over);
	} else if (governor->trial_ns && now_ns > governor->trial_ns + TRIAL_NS) {
		governor->trial_ns = 0;
		governor->host->notify(governor->host, "overhead", NULL);
	}
	return !governor->shed;
}

void governor_retry(struct governor *governor)
{
	if (governor->shed)
		governor->trial_ns = governor->decided_ns;
}

void governor_sample(struct governor *governor, struct queue *queue, uint64_t time_ns)
{
	uint64_t own_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t now_ns = clock_now_ns();
	double worst_ns = 0;

	for (uint32_t cpu = 0; cpu < governor->cpu_count; cpu++) {
		worst_ns = MAX(worst_ns, governor->loads[cpu].sampled_ns);
		governor->loads[cpu].sampled_ns = 0;
	}
	if (governor->sampled_at_ns && now_ns > governor->sampled_at_ns) {
		double cost_ns = worst_ns + (double)(own_cpu_ns - governor->own_cpu_ns);
		double share = cost_ns / (double)(now_ns - governor->sampled_at_ns);

		queue_push(queue, EVENT_OVERHEAD, time_ns)->value = (uint64_t)(1e6 * MIN(share, 1));
	}
	governor->sampled_at_ns = now_ns;
	governor->own_cpu_ns = own_cpu_ns;
}
