/* SPDX-License-Identifier: MIT */
#include "ingest/source.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void source_notice(struct source_host *host, const char *topic, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	host->notify(host, topic, text);
}

static struct cpu_load *load_of(struct source_host *host, uint32_t cpu)
{
	struct source_load *load = host->kernel ? host->kernel->ops->load(host->kernel) : NULL;

	return load && cpu < load->cpu_count ? &load->cpus[cpu] : NULL;
}

void source_add_cost(struct source_host *host, uint32_t cpu, uint64_t ns)
{
	struct cpu_load *load = load_of(host, cpu);

	if (load)
		load->other_ns += ns;
}

void source_add_uprobe_cost(struct source_host *host, uint32_t cpu, uint64_t ns)
{
	struct cpu_load *load = load_of(host, cpu);

	if (load)
		load->uprobe_ns += ns;
}

void source_raise_priority(void)
{
	const int live_nice = -10;

	setpriority(PRIO_PROCESS, gettid(), MIN(live_nice, getpriority(PRIO_PROCESS, 0)));
}

/* The best of several rounds, since any one may be interrupted. */
double source_time_syscall_ns(void)
{
	const int rounds = 8, calls = 16;
	uint64_t best_ns = UINT64_MAX;

	for (int round = 0; round < rounds; round++) {
		uint64_t start_ns = clock_now_ns();

		for (int i = 0; i < calls; i++)
			syscall(SYS_getppid);

		uint64_t ns = clock_now_ns() - start_ns;

		best_ns = MIN(best_ns, ns);
	}
	return (double)best_ns / calls;
}

struct source_load *source_load_new(uint32_t cpu_count, double untraced_ns)
{
	struct source_load *load = g_malloc0(sizeof(*load) + cpu_count * sizeof(*load->cpus));

	load->syscall_cost_ns = source_time_syscall_ns() - untraced_ns;
	load->cpu_count = cpu_count;
	return load;
}
