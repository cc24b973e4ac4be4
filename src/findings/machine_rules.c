/* SPDX-License-Identifier: MIT */
/* Findings about CPUs, disks and the capture itself. docs/figures.md lists the thresholds. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "findings/findings.h"

/* Over less than this, a share of the interval says little. */
#define SHORTEST_NS (100 * NS_PER_MS)
#define STORM_PER_S 100000
#define CHURN_PROCESSES 10
#define SLOW_DISK_NS (100 * NS_PER_MS)
#define STUCK_REQUEST_NS NS_PER_S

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

static void imbalance(struct inquiry *inquiry, const struct cpu_record *cpu,
		      const struct cpu_record *idlest)
{
	uint64_t length_ns = inquiry->length_ns;

	if (cpu->idle_ns + cpu->unknown_ns > length_ns / 20 || cpu->wait_ns < length_ns / 2 ||
	    idlest->idle_ns < length_ns * 7 / 10)
		return;

	const struct thread_record *victim = longest_waiter(inquiry->snapshot, cpu->cpu);

	if (!victim || victim->stats.counters.wait_ns < length_ns / 10)
		return;

	const char *affinity = victim->identity.affinity;

	inquiry_find(
		inquiry, "imbalance", &victim->identity.self, cpu->cpu,
		(double)MIN(cpu->wait_ns, idlest->idle_ns),
		"CPU %u is saturated while CPU %u is %u%% idle: %s waited %u%% of the time%s%s",
		cpu->cpu, idlest->cpu, inquiry_percent(inquiry, idlest->idle_ns),
		actor_text(&victim->identity.self).text,
		inquiry_percent(inquiry, victim->stats.counters.wait_ns),
		affinity ? ", with affinity " : "", affinity ? affinity : "");
}

static void storm(struct inquiry *inquiry, const struct cpu_record *cpu)
{
	uint64_t ns = cpu->irq_ns + cpu->softirq_ns;
	double rate = (double)cpu->interrupts * 1e9 / (double)inquiry->length_ns;

	if ((ns < inquiry->length_ns / 4 && (rate < STORM_PER_S || ns < inquiry->length_ns / 10)) ||
	    cpu->busiest_irq.kind == ACTOR_NONE)
		return;
	inquiry_find(inquiry, "irq-storm", NULL, cpu->cpu, 2 * (double)ns,
		     "CPU %u spent %u%% of its time in %.0f interrupts a second, mostly %s",
		     cpu->cpu, inquiry_percent(inquiry, ns), rate,
		     actor_text(&cpu->busiest_irq).text);
}

static void examine_cpus(struct inquiry *inquiry)
{
	const struct snapshot *snapshot = inquiry->snapshot;
	const struct cpu_record *idlest = snapshot->cpus;

	for (uint32_t i = 0; i < snapshot->cpu_count; i++)
		if (snapshot->cpus[i].idle_ns > idlest->idle_ns)
			idlest = &snapshot->cpus[i];
	for (uint32_t i = 0; i < snapshot->cpu_count; i++) {
		const struct cpu_record *cpu = &snapshot->cpus[i];

		imbalance(inquiry, cpu, idlest);
		storm(inquiry, cpu);
		if (cpu->steal_ns >= MAX(inquiry->length_ns / 10, SHORTEST_NS / 2))
			inquiry_find(inquiry, "steal", NULL, cpu->cpu, 2 * (double)cpu->steal_ns,
				     "the hypervisor took %u%% of CPU %u's time for others",
				     MIN(inquiry_percent(inquiry, cpu->steal_ns), 100), cpu->cpu);
	}
}

struct churn {
	const struct thread_identity *example;
	uint32_t processes;
	uint64_t run_ns;
};

static const char *name_of_pid(const struct snapshot *snapshot, int32_t pid)
{
	for (uint32_t i = 0; i < snapshot->record_count && pid != NO_ID; i++)
		if (snapshot->records[i]->identity.pid == pid)
			return snapshot->records[i]->identity.process_comm;
	return NULL;
}

static void short_lived(struct inquiry *inquiry)
{
	const struct snapshot *snapshot = inquiry->snapshot;
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	struct churn all = { 0 }, *worst = NULL;

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		const struct thread_record *record = snapshot->records[i];
		const struct thread_identity *identity = &record->identity;

		if (!record->short_lived || !identity->leader || !identity->selected)
			continue;

		struct churn *churn = g_hash_table_lookup(by_name, identity->process_comm);
		uint64_t run_ns = thread_counters_run_ns(&record->stats.counters);

		if (!churn) {
			churn = g_new0(struct churn, 1);
			g_hash_table_insert(by_name, (char *)identity->process_comm, churn);
		}
		*churn = (struct churn){ identity, churn->processes + 1, churn->run_ns + run_ns };
		all = (struct churn){ identity, all.processes + 1, all.run_ns + run_ns };
		if (!worst || churn->run_ns > worst->run_ns)
			worst = churn;
	}
	if (!worst || all.processes < CHURN_PROCESSES || all.run_ns < inquiry->length_ns / 10)
		return;

	const char *parent = name_of_pid(snapshot, worst->example->ppid);
	g_autofree char *origin =
		parent ? g_strdup_printf(", started by %s (%d)", parent, worst->example->ppid)
		       : NULL;

	inquiry_find(inquiry, "short-lived", NULL, 0, (double)all.run_ns,
		     "%u short-lived processes burnt %u%% of a CPU; %u of them were %s%s",
		     all.processes, inquiry_percent(inquiry, all.run_ns), worst->processes,
		     worst->example->process_comm, origin ? origin : "");
}

static char *describe_request(const struct disk_request *request)
{
	static const char *const ops[] = { "read", "write", "flush", "request" };
	const char *op = ops[MIN(request->op, BLOCK_OTHER)];

	if (request->writeback)
		return g_strdup("writeback");
	if (request->owner.kind == ACTOR_NONE)
		return g_strdup_printf("a %s", op);
	return g_strdup_printf("a %s by %s", op, actor_text(&request->owner).text);
}

static void examine_disk(struct inquiry *inquiry, const struct disk_record *disk)
{
	uint64_t p99_ns = hist_percentile(&disk->latency, 0.99);
	bool slow_told = p99_ns < SLOW_DISK_NS;

	for (uint32_t i = 0; i < disk->slowest_count; i++) {
		const struct disk_request *request = &disk->slowest[i];
		const struct actor *owner =
			request->owner.kind == ACTOR_THREAD ? &request->owner : NULL;

		if (request->in_flight ? request->device_ns < STUCK_REQUEST_NS : slow_told)
			continue;

		g_autofree char *what = describe_request(request);

		if (request->in_flight) {
			inquiry_find(inquiry, "stuck-request", owner, disk->device,
				     15 * (double)request->device_ns,
				     "%s has been in flight on %s for %s", what, disk->name,
				     units_time(request->device_ns).text);
			continue;
		}
		slow_told = true;
		inquiry_find(inquiry, "slow-disk", owner, disk->device, 8 * (double)p99_ns,
			     "%s is slow: median %s, and %s took %s", disk->name,
			     units_time(hist_percentile(&disk->latency, 0.5)).text, what,
			     units_time(request->device_ns).text);
	}
}

void findings_of_machine(struct inquiry *inquiry)
{
	const struct snapshot *snapshot = inquiry->snapshot;

	if (inquiry->length_ns >= SHORTEST_NS) {
		examine_cpus(inquiry);
		short_lived(inquiry);
	}
	for (uint32_t i = 0; i < snapshot->disk_count; i++)
		examine_disk(inquiry, &snapshot->disks[i]);
	/* First of all, since it qualifies every other figure. */
	if (snapshot->lost_events)
		inquiry_find(
			inquiry, "lost-events", NULL, 0, 1e15 + (double)snapshot->lost_events,
			"%" PRIu64
			" events were lost in %s, so counts are too low; a larger buffer may help",
			snapshot->lost_events, units_time(inquiry->length_ns).text);
	else if (snapshot->incomplete)
		inquiry_find(
			inquiry, "lost-events", NULL, 0, 1e15,
			"events are being lost, so counts are too low; a larger buffer may help");
}
