/* SPDX-License-Identifier: MIT */
#include "core/governor.h"

#include "base/clock.h"

/* Fractions of one CPU, without --max-overhead: by default, and if the user asked for detail. */
#define DEFAULT_BUDGET 0.03
#define DETAIL_BUDGET 0.10
/*
 * Each CPU has a leaky bucket that drains at the budget. It holds the budget of this much time, so
 * a short burst passes, and a storm of syscalls is shed well within a second.
 */
#define BURST_NS (700 * NS_PER_MS)
/* While shed probes are on trial the bucket is smaller, so a lasting storm is soon shed again. */
#define TRIAL_BURST_NS (50 * NS_PER_MS)
#define TRIAL_NS NS_PER_S
/* A trial is watched this closely at first, since a storm goes on until the next decision. */
#define TRIAL_POLL_NS (2 * NS_PER_MS)
#define FIRST_PAUSE_NS (2 * NS_PER_S)
#define LONGEST_PAUSE_NS (32 * NS_PER_S)
/* The pause after a trial is so long that the trial took at most this part of the budget. */
#define TRIAL_SHARE 0.1

/* An event's cost in a tight loop, where it was not measured or noise spoiled the measurement. */
#define USUAL_EVENT_NS 120
#define LEAST_EVENT_NS 30

/* The probes that can be shed. */
enum tier_kind {
	TIER_SYSCALLS,
	TIER_UPROBES,
	TIER_COUNT
};

struct probe_tier {
	bool shed;
	uint64_t trial_ns; /* when the next or present trial starts; 0 if there is none */
	uint64_t pause_ns;
	double noticed_budget; /* the one that the notice names */
};

static const struct {
	const char *topic;
	const char *what;
} tier_notices[TIER_COUNT] = {
	[TIER_SYSCALLS] = { "overhead", "syscalls are not traced" },
	[TIER_UPROBES] = { "uprobe overhead", "USDT and function probes are off" },
};

struct cpu_cost {
	double bucket_ns[TIER_COUNT];
	double unreported_ns; /* since the last governor_overhead() */
};

struct governor {
	struct source_host *host;
	struct source_load *load;
	double event_ns;
	struct probe_tier tiers[TIER_COUNT];
	bool detail_shown;
	uint64_t decided_cpu_ns; /* tracetop's CPU time at the last decision */
	uint64_t decided_ns;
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
	governor->event_ns = load->syscall_cost_ns / 2 >= LEAST_EVENT_NS ? load->syscall_cost_ns / 2
									 : USUAL_EVENT_NS;
	return governor;
}

void governor_free(struct governor *governor)
{
	g_free(governor);
}

static double budget_of(const struct governor *governor, enum tier_kind kind)
{
	const struct source_config *config = governor->host->config;

	if (config->max_overhead >= 0)
		return config->max_overhead;
	return kind == TIER_UPROBES || config->wants_detail || governor->detail_shown
		       ? DETAIL_BUDGET
		       : DEFAULT_BUDGET;
}

/* The part of tracetop's own CPU time that went on syscalls, and so that shedding would save. */
static double own_syscall_ns(const struct governor *governor, double own_ns)
{
	double syscalls = 0, all = 0;

	for (uint32_t cpu = 0; cpu < governor->load->cpu_count; cpu++) {
		const struct cpu_load *load = &governor->load->cpus[cpu];

		syscalls += (double)load->syscall_events;
		all += (double)(load->syscall_events + load->other_events);
	}
	/* Reading an event costs less than its probe. The rest went on the screen or a report. */
	return MIN(own_ns * syscalls / MAX(all, 1), syscalls * governor->event_ns);
}

static void fill_bucket(struct governor *governor, uint32_t cpu, enum tier_kind kind,
			double excess_ns)
{
	double *bucket_ns = &governor->cpus[cpu].bucket_ns[kind];

	*bucket_ns = governor->tiers[kind].shed ? 0 : MAX(*bucket_ns + excess_ns, 0);
}

static void fill_buckets(struct governor *governor, double elapsed_ns, double own_ns)
{
	double allowed_ns = budget_of(governor, TIER_SYSCALLS) * elapsed_ns;
	double reading_ns = own_syscall_ns(governor, own_ns);

	for (uint32_t cpu = 0; cpu < governor->load->cpu_count; cpu++) {
		struct cpu_load *load = &governor->load->cpus[cpu];
		struct cpu_cost *cost = &governor->cpus[cpu];
		double syscall_ns =
			(double)load->syscall_events * governor->event_ns * SYSCALL_EVENT_FACTOR;
		double other_ns =
			(double)load->other_events * governor->event_ns * OTHER_EVENT_FACTOR +
			(double)(load->other_ns + load->uprobe_ns);

		fill_bucket(governor, cpu, TIER_UPROBES,
			    (double)load->uprobe_ns -
				    budget_of(governor, TIER_UPROBES) * elapsed_ns);
		*load = (struct cpu_load){ 0 };
		cost->unreported_ns += syscall_ns + other_ns;
		syscall_ns += reading_ns;
		other_ns += own_ns - reading_ns;

		/* Shedding syscalls cannot save more than they cost, and is not done for a trifle.
		 */
		double excess_ns = syscall_ns + MIN(other_ns - allowed_ns, 0);

		if (syscall_ns < MAX(other_ns, allowed_ns) / 10)
			excess_ns = -allowed_ns;
		fill_bucket(governor, cpu, TIER_SYSCALLS, excess_ns);
	}
}

static uint32_t fullest_cpu(const struct governor *governor, enum tier_kind kind)
{
	uint32_t fullest = 0;

	for (uint32_t cpu = 0; cpu < governor->load->cpu_count; cpu++)
		if (governor->cpus[cpu].bucket_ns[kind] > governor->cpus[fullest].bucket_ns[kind])
			fullest = cpu;
	return fullest;
}

static void shed(struct governor *governor, enum tier_kind kind, uint32_t cpu)
{
	struct probe_tier *tier = &governor->tiers[kind];
	double budget = budget_of(governor, kind);
	double repaid_ns = governor->cpus[cpu].bucket_ns[kind] / MAX(budget * TRIAL_SHARE, 1e-6);

	if (tier->trial_ns) {
		tier->pause_ns =
			MIN(MAX(2 * tier->pause_ns, (uint64_t)repaid_ns), LONGEST_PAUSE_NS);
	} else {
		tier->pause_ns = FIRST_PAUSE_NS;
		tier->noticed_budget = -1;
	}
	if (tier->noticed_budget != budget)
		source_notice(governor->host, tier_notices[kind].topic,
			      "%s for now: they cost CPU %u more than the %g%% of --max-overhead",
			      tier_notices[kind].what, cpu, 100 * budget);
	tier->noticed_budget = budget;
	tier->trial_ns = governor->decided_ns + tier->pause_ns;
	tier->shed = true;
}

/* Returns whether the tier is shed from now on. */
static bool decide_tier(struct governor *governor, enum tier_kind kind)
{
	struct probe_tier *tier = &governor->tiers[kind];
	uint32_t cpu = fullest_cpu(governor, kind);
	uint64_t now_ns = governor->decided_ns;
	double budget = budget_of(governor, kind);
	double capacity_ns = budget * (double)(tier->trial_ns ? TRIAL_BURST_NS : BURST_NS);

	if (budget >= 1)
		return false;
	if (tier->shed) {
		tier->shed = now_ns < tier->trial_ns;
		tier->trial_ns = MAX(tier->trial_ns, now_ns);
	} else if (governor->cpus[cpu].bucket_ns[kind] > capacity_ns) {
		shed(governor, kind, cpu);
	} else if (tier->trial_ns && now_ns > tier->trial_ns + TRIAL_NS) {
		tier->trial_ns = 0;
		governor->host->notify(governor->host, tier_notices[kind].topic, NULL);
	}
	return tier->shed;
}

bool governor_decide(struct governor *governor, uint64_t now_ns, uint64_t own_cpu_ns)
{
	enum syscall_mode mode = governor->host->config->syscalls;

	if (governor->decided_ns)
		fill_buckets(governor, (double)(now_ns - governor->decided_ns),
			     (double)(own_cpu_ns - governor->decided_cpu_ns));
	else
		fill_buckets(governor, 0, 0);
	governor->decided_ns = now_ns;
	governor->decided_cpu_ns = own_cpu_ns;
	governor->host->uprobes_shed = decide_tier(governor, TIER_UPROBES);
	return mode == SYSCALLS_AUTO ? !decide_tier(governor, TIER_SYSCALLS) : mode == SYSCALLS_ON;
}

uint64_t governor_poll_in_ns(const struct governor *governor)
{
	for (const struct probe_tier *tier = governor->tiers; tier < governor->tiers + TIER_COUNT;
	     tier++)
		if (tier->trial_ns && !tier->shed &&
		    governor->decided_ns < tier->trial_ns + 2 * TRIAL_BURST_NS)
			return TRIAL_POLL_NS;
	return UINT64_MAX;
}

static void retry(struct governor *governor, enum tier_kind kind)
{
	if (governor->tiers[kind].shed)
		governor->tiers[kind].trial_ns = governor->decided_ns;
}

void governor_set_detail(struct governor *governor, bool shown)
{
	double before = budget_of(governor, TIER_SYSCALLS);

	governor->detail_shown = shown;
	if (budget_of(governor, TIER_SYSCALLS) > before)
		retry(governor, TIER_SYSCALLS);
}

void governor_retry(struct governor *governor)
{
	retry(governor, TIER_SYSCALLS);
	retry(governor, TIER_UPROBES);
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
