/* SPDX-License-Identifier: MIT */
/*
 * The interface of every source of events. A source turns its input into streams of events and adds
 * them to the merge. core/source_set.h owns the sources: it opens them on the main thread, with all
 * handled signals blocked, and from then on calls them only on the capture thread.
 */
#pragma once

#include "base/error.h"
#include "base/request.h"
#include "event/merge.h"

/* --syscalls */
enum syscall_mode {
	SYSCALLS_AUTO, /* traced while the budget allows */
	SYSCALLS_ON, /* never shed */
	SYSCALLS_OFF, /* never attached */
};

/* What the user asked of the sources. Lists end in NULL, and are NULL if empty. */
struct source_config {
	const char *input; /* a trace's path or a net:// URL */
	uint64_t buffer_bytes; /* for each CPU; 0 lets the source choose */
	enum syscall_mode syscalls;
	double max_overhead; /* a fraction of one CPU; 1 never sheds; negative if not given */
	bool wants_detail; /* the options ask for figures that only traced syscalls give */
	char **kernel_events; /* --event */
	char **ust_events; /* --ust */
	char **usdt_events; /* --usdt */
	char **usdt_declarations; /* the presets' probes, for what their arguments are */
	char **probed_functions; /* each --span of the form FILE:FUNCTION */
	char **command; /* COMMAND and its arguments */
	char **perf_counters; /* --perf-counter */
	bool no_stacks; /* --stacks=off */
	bool wants_sleep_stacks; /* a report asks where the selected threads sleep */
	bool debuginfod; /* --debuginfod */
	uint32_t sample_rate_hz; /* --sample-rate, or 0 */
	bool no_counters; /* --no-counters */
	/* For --dump and --record: report every syscall's arguments, and each softirq by itself. */
	bool whole_args; /* --dump: report all six arguments, even of the busiest syscalls */
	bool exact_args;
};

struct cpu_load {
	uint64_t syscall_events;
	uint64_t other_events;
	uint64_t other_ns; /* of work that no event stands for */
	uint64_t uprobe_ns; /* of USDT and function probes */
};

/*
 * The work that the kernel source's probes do. The source adds to the counts in its poll(), lost
 * events included. The governor takes and clears them, and answers through trace_syscalls().
 */
struct source_load {
	double syscall_cost_ns; /* what the probes add to one syscall in a tight loop */
	uint32_t cpu_count;
	struct cpu_load cpus[];
};

/* What the program offers to its sources. It outlives them. */
struct source_host {
	const struct source_config *config;
	struct merge *merge;
	struct source *kernel; /* the BPF or perf source, once it is open */
	uint32_t last_event_id;
	bool resting; /* see `rest` in struct source_ops */
	bool uprobes_shed; /* the governor wants USDT and function probes off for now */
	/* Tells the user something that is no failure. NULL text withdraws the topic's notice. */
	void (*notify)(struct source_host *host, const char *topic, const char *text);
	/* Answers REQUEST_LIST_EVENTS, handing over the list. */
	void (*offer_events)(struct source_host *host, char **names);
	/* The same for REQUEST_LIST_PROBES, with an array of struct usdt_offer. */
	void (*offer_probes)(struct source_host *host, GPtrArray *offers);
};

static inline uint32_t source_new_event_id(struct source_host *host)
{
	return ++host->last_event_id;
}

void source_notice(struct source_host *host, const char *topic, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/*
 * Tells the governor of work for tracetop that is neither a probe's event nor CPU time of its own
 * process, such as a helper process's. Without a kernel source it does nothing.
 */
void source_add_cost(struct source_host *host, uint32_t cpu, uint64_t ns);
/* The same for the hits of USDT and function probes, which the governor can shed. */
void source_add_uprobe_cost(struct source_host *host, uint32_t cpu, uint64_t ns);

/* Lets the calling thread keep up with the rings where everything else is runnable too. */
void source_raise_priority(void);

/* Measures how long one cheap syscall takes now. */
double source_time_syscall_ns(void);
/*
 * To be called with the syscall probes attached; `untraced_ns` is source_time_syscall_ns() from
 * before they were. The source owns the result, and frees it with g_free().
 */
struct source_load *source_load_new(uint32_t cpu_count, double untraced_ns);

/* How far a live source stays behind the clock, for events that are still being written. */
#define SOURCE_LAG_NS UINT64_C(3000000)

struct source_progress {
	/* Every event before this time can be had from the streams now. */
	uint64_t ready_ns;
	/* When to poll again at the latest, from now; 0 if there is no hurry. */
	uint64_t poll_in_ns;
	/* Something goes on that needs the usual polls and rounds, so the capture may not rest. */
	bool is_active;
	/* The streams hold all that will ever come. `ready_ns` is then UINT64_MAX. */
	bool ended;
	/* The source emits an EVENT_BEGIN. Otherwise figures count from its first event. */
	bool has_begin;
	double fraction; /* how much of an input of known length has been read */
};

struct source;

/* Only `name` and `close` are required. None may block for long. */
struct source_ops {
	const char *name; /* "bpf", "perf", "ctf": the first source's goes into reports */
	bool recorded; /* event times are not from this machine's clock */
	bool seekable; /* the input can wait for a slow reader, and be opened again to start over */
	/* Gathers what has arrived. `progress` comes zeroed but for a `ready_ns` of UINT64_MAX. */
	bool (*poll)(struct source *source, uint64_t now_ns, struct source_progress *progress,
		     GError **error);
	/*
	 * Live sources only: an interval ends just after `time_ns`, a moment ago or now. Queue what
	 * is polled rather than traced, with that time. Called once before the first interval too.
	 * A source whose worker does the reading keeps `ready_ns` at `time_ns` until that is done.
	 */
	void (*sample)(struct source *source, uint64_t time_ns);
	/* Kernel sources only, which have both this and trace_syscalls(). */
	struct source_load *(*load)(struct source *source);
	/*
	 * Says whether the governor wants the syscall probes attached. Called after
	 * each poll() until stop(), also when the answer has not changed.
	 */
	void (*trace_syscalls)(struct source *source, bool wanted);
	/*
	 * The capture rests while no source is active, if the kernel source has this op. A resting
	 * source asks for few polls and stops its workers' rounds. It returns an fd that becomes
	 * readable when it needs a poll, or -1. A poll follows each call at once.
	 */
	int (*rest)(struct source *source, bool resting);
	/* Every source sees every request, and ignores those that are not for it. */
	void (*request)(struct source *source, const struct request *request);
	/* Capture ends: stop producing. The streams are then polled and drained once more. */
	void (*stop)(struct source *source);
	/* Removes the source's streams from the merge and frees the source. */
	void (*close)(struct source *source);
};

struct source {
	const struct source_ops *ops;
	struct source_host *host;
};

/* Returns NULL and sets the error, or NULL alone if the configuration gives it nothing to do. */
typedef struct source *source_open_fn(struct source_host *host, GError **error);

source_open_fn bpf_source_open;
source_open_fn perf_source_open;
source_open_fn machine_source_open; /* online CPUs, steal time, the host's name */
source_open_fn tracepoint_source_open; /* --event */
source_open_fn pmu_source_open; /* --perf-counter */
source_open_fn socket_source_open; /* does nothing unless the BPF source is opened too */
/* These four are opened after the kernel source, and only if there is one. */
source_open_fn failure_source_open;
source_open_fn lock_source_open;
source_open_fn process_source_open;
source_open_fn stack_source_open;
source_open_fn counter_source_open;
source_open_fn ust_source_open;
source_open_fn usdt_source_open;
source_open_fn trace_source_open;
source_open_fn relay_source_open;
