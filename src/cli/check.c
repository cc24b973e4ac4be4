/* SPDX-License-Identifier: MIT */
#include "cli/check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/usdt_spec.h"
#include "ingest/perf/mounts.h"
#include "ingest/source.h"
#include "ingest/stacks/cpu_sampler.h"
#ifdef WITH_BABELTRACE
#include "ingest/trace/babeltrace_graph.h"
#endif
#include "symbols/debug_downloads.h"

#define TRIAL_LIMIT_NS (5 * NS_PER_S)
#define UST_LIBRARY "liblttng-ust.so.1"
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
	{ CAPABILITY_STACKS, "stacks", "needs a kernel built with CONFIG_PERF_EVENTS", NULL },
	{ CAPABILITY_PROCESSES, "arguments at exec",
	  "needs a kernel with the sched_process_exec tracepoint",
	  "only processes that outlive an interval have command lines; use the bpf source" },
	{ CAPABILITY_SIGNALS, "senders of signals",
	  "needs a kernel with the signal_generate tracepoint", "use the bpf source" },
	{ CAPABILITY_LOCK_OWNERS, "owners of held locks",
	  "needs Linux 5.18; until a wait for a lock ends, its holder is unknown",
	  "until a wait for a lock ends, its holder is unknown; use the bpf source" },
	{ CAPABILITY_KERNEL_LOCKS, "kernel locks",
	  "needs the contention_begin tracepoint of Linux 5.19", "use the bpf source" },
	{ CAPABILITY_MEMORY, "waits for memory",
	  "needs a kernel with the balance_dirty_pages tracepoint", "use the bpf source" },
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

/* USDT_CHECK_PROBE, with the note that <sys/sdt.h> would write for it. */
static G_GNUC_NO_INLINE void fire_own_probe(void)
{
#ifdef __LP64__
	__asm__ volatile("1: nop\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"
			 ".balign 4\n"
			 ".4byte 8, 3f - 2f, 3\n"
			 ".asciz \"stapsdt\"\n"
			 "2: .8byte 1b, 0, 0\n"
			 ".asciz \"tracetop\", \"check\", \"\"\n"
			 "3: .balign 4\n"
			 ".popsection");
#endif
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
		fire_own_probe();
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

static struct source *begin_trial(struct trial *trial, source_open_fn *open_source,
				  struct source_config *config)
{
	config->max_overhead = 1;
	*trial = (struct trial){ .host = { .config = config,
					   .merge = merge_new(),
					   .notify = take_notice,
					   .offer_events = ignore_event_list } };
	return open_source(&trial->host, &trial->error);
}

static void close_source(struct source *source)
{
	if (source && source->ops->stop)
		source->ops->stop(source);
	if (source)
		source->ops->close(source);
}

static void end_trial(struct trial *trial, struct source *source)
{
	close_source(source);
	merge_free(trial->host.merge);
	g_clear_error(&trial->error);
	g_free(trial->notice);
}

/* With `awaited` EVENT_OTHER it is enough that it opens. */
static void try_source(const char *name, source_open_fn *open_source, struct source_config config,
		       enum event_type awaited)
{
	struct trial trial;
	struct source *source = begin_trial(&trial, open_source, &config);

	if (source && awaited != EVENT_OTHER)
		await_event(&trial, source, awaited);
	print_verdict(0, name, trial.error ? trial.error->message : NULL);
	end_trial(&trial, source);
}

/* A source that needs the kernel source starts at its first sample, or says why it cannot. */
static void try_beside_kernel(struct trial *trial, const char *name, source_open_fn *open_source)
{
	g_autoptr(GError) error = NULL;

	g_clear_pointer(&trial->notice, g_free);

	struct source *source = open_source(&trial->host, &error);

	if (source)
		source->ops->sample(source, clock_now_ns());
	print_verdict(1, name, error ? error->message : trial->notice);
	close_source(source);
}

/* A seccomp filter can refuse perf_event_open() although the probe that it would run has loaded. */
static void try_cpu_samples(const struct trial *trial)
{
	if (!(trial->capabilities & CAPABILITY_SAMPLES)) {
		print_verdict(1, "CPU samples", "needs a kernel built with CONFIG_PERF_EVENTS");
		return;
	}

	struct source *kernel = trial->host.kernel;
	g_autoptr(GError) error = NULL;
	struct cpu_sampler *sampler =
		cpu_sampler_open(kernel->ops->load(kernel)->cpu_count, NS_PER_S, -1, &error);

	print_verdict(1, "CPU samples", error ? error->message : NULL);
	if (sampler)
		cpu_sampler_close(sampler);
}

static void print_features(struct trial *trial, bool perf)
{
	for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
		const struct feature *feature = &features[i];
		const char *remedy =
			perf && feature->perf_remedy ? feature->perf_remedy : feature->remedy;

		print_verdict(1, feature->name,
			      trial->capabilities & feature->capability ? NULL : remedy);
	}
	try_cpu_samples(trial);
	try_beside_kernel(trial, "users, memory and load", process_source_open);
	if (perf)
		print_verdict(1, "sockets and pipes", "use the bpf source");
	else
		try_beside_kernel(trial, "sockets and pipes", socket_source_open);
}

static bool try_kernel_source(const char *name, source_open_fn *open_source)
{
	struct source_config config = { 0 };
	struct trial trial;
	struct source *source = begin_trial(&trial, open_source, &config);

	/* A kernel source reports all its capabilities before its EVENT_BEGIN. */
	if (source)
		await_event(&trial, source, EVENT_BEGIN);
	if (source && !trial.error)
		await_event(&trial, source, EVENT_SWITCH);

	bool works = !trial.error;

	print_verdict(0, name, works ? NULL : trial.error->message);
	trial.host.kernel = source;
	if (works)
		print_features(&trial, open_source == perf_source_open);
	end_trial(&trial, source);
	return works;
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

static void check_debuginfod(void)
{
	struct debug_downloads *downloads = debug_downloads_new(0);
	const char *servers = getenv("DEBUGINFOD_URLS");

	print_verdict(0, "--debuginfod",
		      !downloads	      ? "needs libdebuginfod.so.1, which cannot be loaded"
		      : !servers || !*servers ? "set DEBUGINFOD_URLS to the servers to ask"
					      : NULL);
	debug_downloads_free(downloads);
}

static void check_pidfd(void)
{
	int fd = (int)syscall(SYS_pidfd_open, getpid(), 0);

	print_verdict(0, "signals and renice", fd < 0 ? "needs pidfd_open, of Linux 5.3" : NULL);
	if (fd >= 0)
		close(fd);
}

/* Any program that loads LTTng-UST emits a statedump, before its main() begins. */
static bool run_ust_program(GError **error)
{
	char *argv[] = { "true", NULL };
	g_auto(GStrv) environment =
		g_environ_setenv(g_get_environ(), "LD_PRELOAD", UST_LIBRARY, true);
	g_autofree char *complaints = NULL;

	environment = g_environ_setenv(environment, "LTTNG_UST_REGISTER_TIMEOUT", "10000", true);
	if (!g_spawn_sync(NULL, argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
			  &complaints, NULL, error))
		return false;
	return !strstr(complaints, "LD_PRELOAD") ||
	       error_set(error, ERROR_FAILED,
			 "no program can emit events without " UST_LIBRARY "; install LTTng-UST");
}

/* A tracing session can start without complaint and yet capture nothing. */
static void check_ust(void)
{
	char *events[] = { "lttng_ust_statedump:end", NULL };
	struct source_config config = { .ust_events = events };
	struct trial trial;
	struct source *source = begin_trial(&trial, ust_source_open, &config);

	if (source && run_ust_program(&trial.error)) {
		await_event(&trial, source, EVENT_APP);
		g_prefix_error(
			&trial.error,
			"a tracing session starts, but a test program's event does not arrive: ");
	}
	print_verdict(0, "--ust", trial.error ? trial.error->message : NULL);
	end_trial(&trial, source);
}

static void check_babeltrace(void)
{
#ifdef WITH_BABELTRACE
	print_verdict(0, "net:// and unusual CTF", NULL);
	print_verdict(
		1, "in CTF 2",
		GRAPH_MIP_VERSION
			? NULL
			: "rebuild tracetop with Babeltrace 2.1; LTTng's CTF 2 on disk is read without it");
#else
	print_verdict(0, "net:// and unusual CTF", "rebuild tracetop --with-babeltrace");
#endif
}

static void check_extras(void)
{
	char *tracepoints[] = { "sched:sched_switch", NULL };
	char *software[] = { "context-switches", NULL };
	char *hardware[] = { "cycles", NULL };
	char *usdt[] = { USDT_CHECK_PROBE, NULL };
	char *self[] = { "/proc/self/exe", NULL };

	check_kernel_symbols();
	check_debuginfod();
	check_pidfd();
	try_source("--event", tracepoint_source_open,
		   (struct source_config){ .kernel_events = tracepoints }, EVENT_TRACEPOINT);
	try_source("--perf-counter, software", pmu_source_open,
		   (struct source_config){ .perf_counters = software }, EVENT_PERF);
	try_source("--perf-counter, hardware", pmu_source_open,
		   (struct source_config){ .perf_counters = hardware }, EVENT_PERF);
	try_source("--usdt and functions", usdt_source_open,
		   (struct source_config){ .usdt_events = usdt, .command = self }, EVENT_APP);
	try_source("application counters", counter_source_open, (struct source_config){ 0 },
		   EVENT_OTHER);
	check_ust();
	check_babeltrace();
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
