/* SPDX-License-Identifier: MIT */
#include "unit/waits/wait_script.h"

static void go_to_sleep(struct script *s, const char *syscall)
{
	script_enter(s, syscall, 0, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
}

static void send_signal(struct script *s, int32_t tid, uint8_t signal)
{
	script_emit(s, (struct event){ .type = EVENT_SIGNAL, .signal = { tid, signal, false } });
}

void sleep_in(struct script *s, uint64_t ms, int32_t tid, const char *syscall)
{
	script_at(s, ms * 1000, 0);
	script_run(s, tid);
	go_to_sleep(s, syscall);
}

void wake_from(struct script *s, uint64_t ms, int32_t waker, int32_t tid, uint8_t signal)
{
	script_at(s, ms * 1000, 0);
	script_run(s, waker);
	script_enter(s, "write", 0, 0, 0);
	script_wake(s, tid, 0);
	if (signal)
		send_signal(s, tid, signal);
	go_to_sleep(s, "epoll_wait");
}

void stop_from(struct script *s, uint64_t ms, int32_t sender, int32_t tid, uint8_t signal)
{
	wake_from(s, ms, sender, tid, signal);
	script_switch(s, TASK_RUNNABLE, tid);
	script_switch(s, TASK_STOPPED, 0);
}

/* The model is the first member of the state. */
static struct model *model_of(const struct script *s)
{
	return (struct model *)s->state;
}

struct thread *thread_of(const struct script *s, int32_t tid)
{
	return thread_find(model_of(s), tid);
}

struct wait_edge reply_edge(const struct script *s, int32_t waiter, int32_t peer, uint64_t from_ms)
{
	return (struct wait_edge){ .evidence = WAIT_REPLY,
				   .waiter = thread_of(s, waiter),
				   .holder_process =
					   peer ? thread_process(thread_of(s, peer)) : NULL,
				   .from_ns = SCRIPT_START_NS + from_ms * NS_PER_MS,
				   .ongoing = true };
}

void add_edge(struct script *s, uint64_t ms, struct wait_edge edge)
{
	script_at(s, ms * 1000, 0);
	model_advance(model_of(s), s->now_ns);
	wait_graph_add(model_of(s), &edge);
}

const struct snapshot *end_at(struct script *s, uint64_t ms)
{
	return script_end_interval(s, ms * 1000);
}
