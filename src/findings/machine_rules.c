/* SPDX-License-Identifier: MIT */
/* Rules about CPUs, the machine as a whole, and the capture itself. */
#include <inttypes.h>

#include "base/units.h"
#include "findings/rules.h"

#define STORM_PER_S 100000
#define CHURN_PROCESSES 10

static const struct thread_record *longest_waiter(const struct snapshot *snapshot, uint16_t cpu)
{
	const struct thread_record *worst = NULL;

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		const struct thread_record *record = snapshot->records[i];

		if (record->cpu == cpu && record->identity.selected &&
		    (!worst || record->stats.counters.wait_ns > worst->stats.counters.wait_ns))
			worst = record;
	}
	return worst;
}

static const struct cpu_record *idlest_cpu(const struct snapshot *snapshot)
{
	const struct cpu_record *idlest = snapshot->cpus;

	for (uint32_t i = 0; i < snapshot->cpu_count; i++)
		if (snapshot->cpus[i].idle_ns > idlest->idle_ns)
			idlest = &snapshot->cpus[i];
	return idlest;
}

static void imbalance(struct finding_ctx *ctx, const struct cpu_record *cpu)
{
	uint64_t length_ns = ctx->length_ns;

	if (cpu->idle_ns + cpu->unknown_ns > length_ns / 20 || cpu->wait_ns < length_ns / 2)
		return;

	const struct cpu_record *idlest = idlest_cpu(ctx->snapshot);

	if (idlest->idle_ns < finding_threshold_share_ns(ctx))
		return;

	const struct thread_record *victim = longest_waiter(ctx->snapshot, cpu->cpu);

	if (!victim || victim->stats.counters.wait_ns < length_ns / 10)
		return;

	const char *affinity = victim->identity.affinity;
	const struct finding_facts facts = { .about = cpu->cpu,
					     .lost_ns = MIN(cpu->wait_ns, idlest->idle_ns),
					     .victim = &victim->identity.self,
					     .process_id = victim->identity.process_id,
					     .pid = victim->identity.pid };

	finding_report(
		ctx, &facts,
		"CPU %u is saturated while CPU %u is %u%% idle: %s waited %u%% of the time%s%s",
		cpu->cpu, idlest->cpu, finding_percent(ctx, idlest->idle_ns),
		actor_text(&victim->identity.self).text,
		finding_percent(ctx, victim->stats.counters.wait_ns),
		affinity ? ", with affinity " : "", affinity ? affinity : "");
}

static void irq_storm(struct finding_ctx *ctx, const struct cpu_record *cpu)
{
	uint64_t ns = cpu->irq_ns + cpu->softirq_ns;
	double rate = (double)cpu->interrupts * 1e9 / (double)ctx->length_ns;

	if ((ns < finding_threshold_share_ns(ctx) &&
	     (rate < STORM_PER_S || ns < ctx->length_ns / 10)) ||
	    cpu->busiest_irq.kind == ACTOR_NONE)
		return;
	finding_report(ctx,
		       &(struct finding_facts){
			       .about = cpu->cpu, .lost_ns = ns, .cause = &cpu->busiest_irq },
		       "CPU %u spent %u%% of its time in %.0f interrupts a second, mostly %s",
		       cpu->cpu, finding_percent(ctx, ns), rate,
		       actor_text(&cpu->busiest_irq).text);
}

static void steal(struct finding_ctx *ctx, const struct cpu_record *cpu)
{
	if (cpu->steal_ns >= MAX(ctx->length_ns / 10, ctx->rule->threshold_ns))
		finding_report(
			ctx, &(struct finding_facts){ .about = cpu->cpu, .lost_ns = cpu->steal_ns },
			"the hypervisor took %u%% of CPU %u's time for others",
			MIN(finding_percent(ctx, cpu->steal_ns), 100), cpu->cpu);
}

static void short_lived(struct finding_ctx *ctx)
{
	const struct snapshot *snapshot = ctx->snapshot;
	const struct short_lived_command *worst = snapshot->short_lived;
	uint64_t run_ns = 0;
	uint32_t processes = 0;

	for (uint32_t i = 0; i < snapshot->short_lived_count; i++) {
		processes += snapshot->short_lived[i].processes;
		run_ns += snapshot->short_lived[i].run_ns;
	}
	if (processes < CHURN_PROCESSES || ctx->length_ns < SHARE_MIN_INTERVAL_NS ||
	    run_ns < finding_threshold_share_ns(ctx))
		return;

	g_autofree char *origin =
		worst->ancestor.kind == ACTOR_NONE
			? g_strdup("")
			: g_strdup_printf(", %s %s", worst->parent ? "started by" : "all under",
					  actor_text(&worst->ancestor).text);

	finding_report(ctx, &(struct finding_facts){ .lost_ns = run_ns, .cause = &worst->ancestor },
		       "%u short-lived processes burnt %u%% of a CPU; %u of them were %s%s",
		       processes, finding_percent(ctx, run_ns), worst->processes, worst->command,
		       origin);
}

static void lost_events(struct finding_ctx *ctx)
{
	const struct snapshot *snapshot = ctx->snapshot;

	if (snapshot->lost_events)
		finding_report(
			ctx, &(struct finding_facts){ .size = snapshot->lost_events },
			"%" PRIu64
			" events were lost in %s, so counts are too low; a larger buffer may help",
			snapshot->lost_events, units_time(ctx->length_ns).text);
	else if (snapshot->incomplete)
		finding_report(
			ctx, &(struct finding_facts){ 0 },
			"events are being lost, so counts are too low; a larger buffer may help");
}

const struct finding_rule machine_rules[] = {
	{ "imbalance",
	  "A CPU was 95% busy, with threads waiting for half the time, while another was {} idle.",
	  .threshold_percent = 70, .on_cpu = imbalance,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Widen the threads' affinity with taskset, or their cpuset." },
	{ "irq-storm", "Interrupts took {} of a CPU, or 10% at 100,000 a second.",
	  .threshold_percent = 25, .on_cpu = irq_storm, .needs = CAPABILITY_IRQS,
	  .hint = "Find the device in the IRQs view or the irqs table; spread or coalesce its interrupts." },
	{ "steal", "The hypervisor took {} and 10% of a CPU.", .threshold_ns = 50 * NS_PER_MS,
	  .on_cpu = steal, .needs = CAPABILITY_STEAL,
	  .hint = "The host is overcommitted: move this machine, or give it dedicated CPUs." },
	{ "short-lived",
	  "Ten or more processes that each lived for under a second used {} of a CPU.",
	  .threshold_percent = 10, .on_interval = short_lived, .needs = CAPABILITY_SCHED,
	  .merely_busy = true,
	  .hint = "Look for a loop that starts a program for each item; the Exits view lists them, and the commands table sums them." },
	{ "lost-events", "Events were lost, so counts are lower bounds.",
	  .on_interval = lost_events, .comes_first = true,
	  .hint = "Raise --buffer-size, or trace less with --syscalls=off." },
	{ 0 },
};
