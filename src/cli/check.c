/* SPDX-License-Identifier: MIT */
#include "cli/check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "ingest/perf/mounts.h"
#include "ingest/source.h"

#define TRIAL_LIMIT_NS (5 * NS_PER_S)
#define NAME_WIDTH 26
#define LINE_WIDTH 80

/* What came of opening a source and reading it for a moment. */
struct trial {
	struct source_host host;
	GError *error;
	char *notice;
	uint32_t capabilities;
	uint64_t counts[EVENT_TYPE_COUNT];
};

static const struct feature {
	enum capability capability;
	const char *name;
	const char *remedy;
	const char *perf_remedy; /* if it differs */
} features[] = {
	{ CAPABILITY_WAKEUPS, "waits and latency", "needs the sched_waking tracepoint of Linux 4.3",
	  NULL },
	{ CAPABILITY_MIGRATIONS, "migrations", "needs a kernel built with CONFIG_SMP", NULL },
	{ CAPABILITY_SYSCALLS, "syscalls and files",
	  "needs a kernel with the raw_syscalls tracepoints", NULL },
	{ CAPABILITY_IRQS, "interrupts", "needs a kernel with the irq tracepoints", NULL },
	{ CAPABILITY_BLOCK, "disks", "needs a kernel built with CONFIG_BLOCK", NULL },
	{ CAPABILITY_RECLAIM, "direct reclaim", "needs a kernel with the vmscan tracepoints",
	  NULL },
	{ CAPABILITY_CGROUPS, "cgroups", "needs CONFIG_CGROUPS and a mounted cgroup2", NULL },
	{ CAPABILITY_THROTTLE, "CPU quota throttling",
	  "needs a kernel built with CONFIG_CFS_BANDWIDTH; without it there are no quotas",
	  "no tracepoint tells of it; use the bpf source" },
	{ CAPABILITY_STACKS, "kernel stacks", "needs a kernel built with CONFIG_PERF_EVENTS",
	  NULL },
};

static void take_notice(struct source_host *host, const char *topic G_GNUC_UNUSED, const char *text)
{
	struct trial *trial = (struct trial *)host;

	if (!trial->notice)
		trial->notice = g_strdup(text);
}

static void ignore_event_list(struct source_host *host G_GNUC_UNUSED, char **names)
{
	g_strfreev(names);
}

static void take_events(void *context, const struct event *events, uint32_t count)
{
	struct trial *trial = context;

	for (uint32_t i = 0; i < count; i++) {
		trial->counts[events[i].type]++;
		if (events[i].type == EVENT_CAPTURE)
			trial->capabilities |= events[i].capture.capabilities;
	}
}

/* This loop's own sleeps cause the context switches that a working source must report. */
static void await_event(struct trial *trial, struct source *source, enum event_type awaited)
{
	uint64_t start_ns = clock_now_ns();

	for (uint64_t now_ns = start_ns; !trial->counts[awaited]; now_ns = clock_now_ns()) {
		struct source_progress progress = { .ready_ns = UINT64_MAX };

		if (now_ns > start_ns + TRIAL_LIMIT_NS) {
			g_set_error(&trial->error, TRACETOP_ERROR, ERROR_FAILED, "%s",
				    trial->notice
					    ? trial->notice
					    : "it opens, but no event arrives; see dmesg for why");
			return;
		}
		if (!source->ops->poll(source, now_ns, &progress, &trial->error))
			return;
		merge_run(trial->host.merge, MIN(progress.ready_ns, now_ns), UINT64_MAX,
			  take_events, trial);
		g_usleep(2000);
	}
}

/* Prints a verdict, with the explanation wrapped beside it. */
static void print_line(int depth, const char *name, const char *verdict, const char *why)
{
	g_autofree char *clean = text_clean(why, text_locale_charset());
	g_auto(GStrv) words = g_strsplit(clean, " ", -1);
	int margin = printf("%*s%-*s%s", 2 * depth, "", NAME_WIDTH - 2 * depth, name, verdict);
	int column = margin;

	for (char **word = words; *word; word++) {
		if (column > margin && column + 1 + text_width(*word) >= LINE_WIDTH)
			column = printf("\n%*s", margin, "") - 1;
		column += printf(" %s", *word);
	}
	putchar('\n');
}

static void print_verdict(int depth, const char *name, const char *why_not)
{
	print_line(depth, name, why_not ? "no:" : "yes", why_not);
}

/* With `awaited` EVENT_OTHER it is enough that it opens. `capabilities` may be NULL. */
static bool try_source(const char *name, source_open_fn *open_source, struct source_config config,
		       enum event_type awaited, uint32_t *capabilities)
{
	config.max_overhead = 1;

	struct trial trial = { .host = { .config = &config,
					 .merge = merge_new(),
					 .notify = take_notice,
					 .offer_events = ignore_event_list } };
	struct source *source = open_source(&trial.host, &trial.error);

	/* A kernel source reports all its capabilities before its EVENT_BEGIN. */
	if (source && capabilities)
		await_event(&trial, source, EVENT_BEGIN);
	if (source && !trial.error && awaited != EVENT_OTHER)
		await_event(&trial, source, awaited);

	bool works = !trial.error;

	print_verdict(0, name, works ? NULL : trial.error->message);
	if (source && source->ops->stop)
		source->ops->stop(source);
	if (source)
		source->ops->close(source);
	if (capabilities)
		*capabilities = trial.capabilities;
	merge_free(trial.host.merge);
	g_clear_error(&trial.error);
	g_free(trial.notice);
	return works;
}

static bool try_kernel_source(const char *name, source_open_fn *open_source)
{
	uint32_t capabilities;

	if (!try_source(name, open_source, (struct source_config){ 0 }, EVENT_SWITCH,
			&capabilities))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
		const struct feature *feature = &features[i];
		const char *remedy = open_source == perf_source_open && feature->perf_remedy
					     ? feature->perf_remedy
					     : feature->remedy;

		print_verdict(1, feature->name, capabilities & feature->capability ? NULL : remedy);
	}
	return true;
}

static void check_kernel_symbols(void)
{
	char text[65536];
	const char *why_not = NULL;

	if (read_text_at(AT_FDCWD, "/proc/kallsyms", text, sizeof(text)) <= 0)
		why_not = "needs a kernel built with CONFIG_KALLSYMS";
	else if (!g_regex_match_simple("^0*[1-9a-f]", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
		why_not =
			"/proc/kallsyms hides its addresses: use sudo or grant CAP_SYSLOG, with kernel.kptr_restrict below 2";
	print_verdict(0, "names in kernel stacks", why_not);
}

static void check_extras(void)
{
	char *tracepoints[] = { "sched:sched_switch", NULL };
	char *software[] = { "context-switches", NULL };
	char *hardware[] = { "cycles", NULL };
	char *ust[] = { "tracetop_counter:report", NULL };

	check_kernel_symbols();
	try_source("--event", tracepoint_source_open,
		   (struct source_config){ .kernel_events = tracepoints }, EVENT_TRACEPOINT, NULL);
	try_source("--perf-counter, software", pmu_source_open,
		   (struct source_config){ .perf_counters = software }, EVENT_PERF, NULL);
	try_source("--perf-counter, hardware", pmu_source_open,
		   (struct source_config){ .perf_counters = hardware }, EVENT_PERF, NULL);
	try_source("application counters", counter_source_open, (struct source_config){ 0 },
		   EVENT_OTHER, NULL);
	try_source("--ust", ust_source_open, (struct source_config){ .ust_events = ust },
		   EVENT_OTHER, NULL);
#ifdef WITH_BABELTRACE
	print_verdict(0, "net:// and unusual CTF", NULL);
#else
	print_verdict(0, "net:// and unusual CTF", "rebuild tracetop --with-babeltrace");
#endif
}

int check_run(void)
{
	struct utsname system;

	if (!uname(&system))
		printf("%s on %s %s, %s, as user %u\n\n", PACKAGE_STRING, system.sysname,
		       system.release, system.machine, geteuid());

	bool bpf = try_kernel_source("bpf source", bpf_source_open);
	bool perf = try_kernel_source("perf source", perf_source_open);

	check_extras();
	if (!bpf && !perf) {
		puts("\nNo kernel source works. Traces and applications can still be read.");
		return EXIT_FAILURE;
	}
	printf("\ntracetop will use the %s source.\n", bpf ? "bpf" : "perf");
	return EXIT_SUCCESS;
}
