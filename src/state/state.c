/* SPDX-License-Identifier: MIT */
#include "state/state.h"

#include "state/apps/app_tracker.h"
#include "state/batch_prefetch.h"
#include "state/exits/exit_tracker.h"
#include "state/io/disk_tracker.h"
#include "state/io/error_tracker.h"
#include "state/io/syscall_tracker.h"
#include "state/memory/memory_use_tracker.h"
#include "state/memory/memory_wait_tracker.h"
#include "state/process/process_tracker.h"
#include "state/profile/profile_tracker.h"
#include "state/locks/contention_tracker.h"
#include "state/net/socket_tracker.h"
#include "state/waits/wait_tracker.h"
#include "state/model/model_events.h"
#include "state/model/selection.h"
#include "state/model/source_requests.h"
#include "state/sched/irq_tracker.h"
#include "state/sched/lock_tracker.h"
#include "state/sched/pmu_tracker.h"
#include "state/sched/reclaim_tracker.h"
#include "state/sched/sched_tracker.h"
#include "state/sched/short_lived_tracker.h"
#include "state/sched/stall_tracker.h"
#include "state/sched/usage_tracker.h"
#include "state/snapshot/end_interval.h"

/* Every tracker, in the order in which they take an event. */
static const struct tracker_ops *const trackers[] = {
	&sched_tracker, /* must be first: see sched_data.h */
	&stall_tracker,
	&irq_tracker,
	&reclaim_tracker,
	&pmu_tracker,
	&syscall_tracker,
	&disk_tracker,
	&app_tracker,
	&lock_tracker,
	&usage_tracker,
	&short_lived_tracker,
	&error_tracker,
	&exit_tracker,
	&process_tracker,
	&memory_use_tracker,
	&memory_wait_tracker,
	&source_request_tracker, /* after all that change the selection */
	&profile_tracker,
	&contention_tracker,
	&socket_tracker,
	/* A new one goes here. */
	&wait_tracker, /* must be last: it follows the waits that the others have found */
	NULL,
};

/* A trace's events lie in another CPU's cache. This distance is beyond the batch prefetcher's. */
#define EVENTS_AHEAD_BYTES (sizeof(struct event) * 2 * PREFETCH_STEPS * PREFETCH_STRIDE)

/* One handler of a type of event, and the link to the next. */
struct event_route {
	event_handler *handler; /* NULL if nothing takes the type */
	void *self;
	struct event_route *next;
	bool needs_cpu;
};

struct state {
	struct model model; /* first, for a test that moves the serials on */
	struct exited_threads *exited; /* those of this interval that have left the model */
	struct state_totals *totals;
	struct tracker *named_tracker;
	event_handler *named_handler;
	void *sole_syscall_tracker; /* for its fast path; NULL if another tracker takes syscalls too
				     */
	uint32_t prefetch_credit;
	struct event_route routes[UINT8_MAX + 1]; /* by type */
};

static void subscribe(struct state *state, const struct subscription *events, void *self)
{
	for (; events && events->handler; events++) {
		struct event_route *route = &state->routes[events->type];

		while (route->handler) {
			if (!route->next)
				route->next = g_new0(struct event_route, 1);
			route = route->next;
		}
		*route = (struct event_route){ events->handler, self, NULL,
					       events->cpu == CPU_REQUIRED };
	}
}

static void forget_exited(struct state *state)
{
	exited_threads_free(state->exited);
	state->exited = exited_threads_new();
}

/* Threads that exited before the figures start must not count in them. */
static void on_begin(void *self, struct cpu *cpu G_GNUC_UNUSED,
		     const struct event *event G_GNUC_UNUSED)
{
	struct state *state = self;

	if (state->model.sequence)
		return;
	forget_exited(state);
	totals_free(state->totals);
	state->totals = state->model.config.keep_totals ? totals_new() : NULL;
}

struct state *state_new(const struct state_config *config)
{
	struct state *state = g_new0(struct state, 1);

	model_init(&state->model, config, trackers);
	state->totals = config->keep_totals ? totals_new() : NULL;
	state->exited = exited_threads_new();
	subscribe(state, model_events, &state->model);
	subscribe(state,
		  (const struct subscription[]){ { EVENT_BEGIN, on_begin, CPU_OPTIONAL }, { 0 } },
		  state);
	for (struct tracker **tracker = state->model.trackers; *tracker; tracker++) {
		subscribe(state, (*tracker)->ops->events, *tracker);
		if ((*tracker)->ops->named_event)
			state->named_tracker = *tracker;
	}
	g_assert(state->named_tracker);
	state->named_handler = state->named_tracker->ops->named_event;
	if (!state->routes[EVENT_SYSCALL_ENTER].next && !state->routes[EVENT_SYSCALL_EXIT].next)
		state->sole_syscall_tracker = model_tracker(&state->model, &syscall_tracker);
	return state;
}

void state_free(struct state *state)
{
	if (!state)
		return;
	model_clear(&state->model);
	exited_threads_free(state->exited);
	totals_free(state->totals);
	for (size_t type = 0; type < G_N_ELEMENTS(state->routes); type++) {
		for (struct event_route *route = state->routes[type].next, *next; route;
		     route = next) {
			next = route->next;
			g_free(route);
		}
	}
	g_free(state);
}

/* For an event that has no CPU, or whose CPU is not known to be online. */
static G_GNUC_NO_INLINE void dispatch_elsewhere(struct state *state, const struct event *event)
{
	struct model *model = &state->model;

	for (const struct event_route *route = &state->routes[event->type]; route && route->handler;
	     route = route->next) {
		if (route->needs_cpu && event->cpu >= CPU_LIMIT)
			continue;
		if (route->needs_cpu && !model->online_cpus[event->cpu])
			cpu_set_online(model, cpu_get(model, event->cpu), true);
		route->handler(route->self, cpu_find(model, event->cpu), event);
	}
}

static inline __attribute__((always_inline)) void follow(const struct event_route *route,
							 struct cpu *cpu, const struct event *event)
{
	do {
		route->handler(route->self, cpu, event);
		route = route->next;
	} while (G_UNLIKELY(route));
}

static inline void dispatch(struct state *state, struct cpu *cpu, const struct event *event)
{
	/* The busiest types have a call site each, which the branch predictor can tell apart. */
	if (event->type == EVENT_SWITCH)
		follow(&state->routes[EVENT_SWITCH], cpu, event);
	else if (event->type == EVENT_WAKE)
		follow(&state->routes[EVENT_WAKE], cpu, event);
	else if (state->routes[event->type].handler)
		follow(&state->routes[event->type], cpu, event);
}

static inline void take_named(struct state *state, struct cpu *cpu, const struct event *event)
{
	if (event->name)
		state->named_handler(state->named_tracker, cpu, event);
}

static inline bool is_syscall(const struct event *event)
{
	return event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT;
}

/* Takes the events up to `stop`, and perhaps one more before `end`. Returns the next. */
static const struct event *take_until(struct state *state, const struct event *event,
				      const struct event *stop, const struct event *end)
{
	struct model *model = &state->model;
	void *syscalls = state->sole_syscall_tracker;

	for (; event < stop; event++) {
		struct cpu *cpu = cpu_if_online(model, event->cpu);

		prefetch((const char *)event + EVENTS_AHEAD_BYTES, 2 * CACHE_LINE);
		model->now_ns = MAX(model->now_ns, event->time_ns);
		model->events += !(event->flags & EVENT_UNCOUNTED);
		take_named(state, cpu, event);
		if (G_UNLIKELY(!cpu)) {
			dispatch_elsewhere(state, event);
		} else if (!(is_syscall(event) && syscalls)) {
			dispatch(state, cpu, event);
		} else if (syscall_tracker_take(syscalls, model, cpu, event, end)) {
			model->events++;
			take_named(state, cpu, ++event);
		}
	}
	return event;
}

static void wrap_serials(struct state *state)
{
	model_wrap_serials(&state->model);
	exited_threads_keep_serials(state->exited, &state->model);
	if (state->totals)
		exited_threads_keep_serials(totals_exited_threads(state->totals), &state->model);
}

void state_feed(void *context, const struct event *events, uint32_t count)
{
	struct state *state = context;
	const struct event *stop = events, *end = events + count;
	struct batch_prefetch ahead;
	bool prefetching =
		batch_prefetch_begin(&ahead, &state->model, &state->prefetch_credit, events, count);

	if (count)
		model_advance(&state->model, events->time_ns);
	while (events < end) {
		stop = prefetching ? stop + MIN(end - stop, PREFETCH_STRIDE) : end;
		if (prefetching)
			batch_prefetch_advance(&ahead);
		events = take_until(state, events, stop, end);
	}
	state->named_tracker->ops->end_batch(state->named_tracker);
	if (G_UNLIKELY(state->model.tasks.exited_count > EXITED_THREAD_LIMIT))
		end_interval_for_exited(&state->model, state->exited, state->totals);
	if (G_UNLIKELY(state->model.last_serial > SERIAL_WRAP_AT))
		wrap_serials(state);
}

void state_select_pid(struct state *state, int32_t pid)
{
	selection_add_pid(&state->model, pid);
}

bool state_selects(const struct state *state, int32_t local_pid, const char *comm)
{
	return selection_matches(&state->model, local_pid, comm);
}

bool state_has_cgroup(const struct state *state, const char *path)
{
	return selection_has_cgroup(&state->model, path);
}

struct snapshot *state_end_interval(struct state *state, uint64_t end_ns)
{
	model_advance(&state->model, end_ns);

	struct snapshot *snapshot = end_interval_now(&state->model, state->exited, state->totals);

	process_tracker_note_holders(&state->model, snapshot);
	forget_exited(state);
	return snapshot;
}

bool state_want_processes(struct state *state, struct process_wants *wants)
{
	return process_tracker_wants(&state->model, wants);
}

struct snapshot *state_totals(struct state *state)
{
	return totals_snapshot(state->totals, &state->model);
}

const struct thread_identity *state_thread(struct state *state, int32_t tid)
{
	struct thread *thread = thread_lookup(&state->model, tid);

	return thread ? thread_identity(thread) : NULL;
}

static struct thread *current_of(const struct state *state, uint16_t number)
{
	const struct cpu *cpu = cpu_find(&state->model, number);

	return cpu ? cpu->current : NULL;
}

const struct thread_identity *state_current(struct state *state, uint16_t cpu)
{
	struct thread *thread = current_of(state, cpu);

	return thread ? thread_identity(thread) : NULL;
}

const char *state_name(const struct state *state, enum name_space space, uint64_t id)
{
	return name_table_find(&state->model.names, space, id);
}

bool state_open_call(const struct state *state, uint16_t cpu, struct open_call *open)
{
	const struct thread *thread = current_of(state, cpu);

	if (!thread || !thread->syscall.start_ns)
		return false;
	*open = (struct open_call){ thread->syscall.class->name, &thread->syscall.call,
				    thread->syscall.start_ns, open_syscall_path(&thread->syscall) };
	return true;
}

uint64_t state_take_worst_stall(struct state *state, uint64_t *start_ns)
{
	return stalls_take_worst(&state->model, start_ns);
}
