/* SPDX-License-Identifier: MIT */
#include "core/governor.h"

#include "base/clock.h"

/*
 * Each CPU has a leaky bucket that drains at the budget. It holds the budget of this much time, so
 * a short burst passes, and a storm of syscalls is shed well within a second.
 */
#define BURST_NS (700 * NS_PER_MS)
/* While shed probes are on trial the bucket is smaller, so a lasting storm is soon shed again. */
#define TRIAL_BURST_NS (50 * NS_PER_MS)
#define TRIAL_NS NS_PER_S
#define FIRST_PAUSE_NS (2 * NS_PER_S)
#define LONGEST_PAUSE_NS (32 * NS_PER_S)
/* Other probes do more than a syscall's, and run with colder caches. */
#define OTHER_EVENT_FACTOR 1.5
/* In case noise spoiled the measurement of the probes' cost. */
#define LEAST_EVENT_NS 30

struct cpu_cost {
	double bucket_ns;
	double unreported_ns; /* since the last governor_overhead() */
};

struct governor {
	struct source_host *host;
	struct source_load *load;
	double event_ns;
	bool shed;
	uint64_t decided_ns;
	uint64_t trial_ns; /* when the next or present trial starts; 0 if there is none */
	uint64_t pause_ns;
	uint64_t reported_ns;
	uint64_t own_cpu_ns;
	struct cpu_cost cpus[];
};

struct governor *governor_new(struct source_host *host, struct source_load *load)
{
	struct governor *governor =
		g_malloc0(sizeof(*governor) + load->cpu_count * sizeof(*governor->cpus));

	governor->host = host;
	governor->load = load;
	governor->event_ns = MAX(load->syscall_cost_ns / 2, LEAST_EVENT_NS);
	return governor;
}

void governor_free(struct governor *governor)
{
	g_free(governor);
}

/* Returns a CPU whose bucket has overflowed, or -1. */
static int fill_buckets(struct governor *governor, double elapsed_ns)
{
	double budget = governor->host->config->max_overhead;
	double capacity_ns = budget * (double)(governor->trial_ns ? TRIAL_BURST_NS : BURST_NS);
	int over = -1;

	for (uint32_t cpu = 0; cpu < governor->load->cpu_count; cpu++) {
		struct cpu_load *load = &governor->load->cpus[cpu];
		struct cpu_cost *cost = &governor->cpus[cpu];
		double syscall_ns = (double)load->syscall_events * governor->event_ns;
		double other_ns =
			(double)load->other_events * governor->event_ns * OTHER_EVENT_FACTOR;
		/* Shedding syscalls cannot save more than they cost. */
		double excess_ns = syscall_ns + MIN(other_ns - budget * elapsed_ns, 0);

		if (syscall_ns < other_ns / 10)
			excess_ns = -budget * elapsed_ns;
		*load = (struct cpu_load){ 0 };
		cost->unreported_ns += syscall_ns + other_ns;
		cost->bucket_ns = governor->shed ? 0 : MAX(cost->bucket_ns + excess_ns, 0);
		if (cost->bucket_ns > capacity_ns)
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

bool governor_decide(struct governor *governor, uint64_t now_ns)
{
	int over = fill_buckets(governor,
				governor->decided_ns ? (double)(now_ns - governor->decided_ns) : 0);

	governor->decided_ns = now_ns;
	if (governor->host->config->max_overhead >= 1)
		return true;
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

double governor_overhead(struct governor *governor, uint64_t end_ns, uint64_t own_cpu_ns)
{
	double worst_ns = 0, share = -1;

	for (uint32_t cpu = 0; cpu < governor->load->cpu_count; cpu++) {
		worst_ns = MAX(worst_ns, governor->cpus[cpu].unreported_ns);
		governor->cpus[cpu].unreported_ns = 0;
	}
	if (governor->reported_ns && end_ns > governor->reported_ns)
		share = (worst_ns + (double)(own_cpu_ns - governor->own_cpu_ns)) /
			(double)(end_ns - governor->reported_ns);
	governor->reported_ns = end_ns;
	governor->own_cpu_ns = own_cpu_ns;
	return MIN(share, 1);
}
