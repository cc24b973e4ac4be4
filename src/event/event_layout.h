/* SPDX-License-Identifier: MIT */
/*
 * How each kind of event lies in a recording. One table drives the metadata, the writing and the
 * reading. Nothing here has state, so any thread may use it.
 */
#pragma once

#include <glib.h>

#include "event/event.h"
#include "event/recording_format.h"

/* Recordings store these numbers: a new one goes at the end, and none ever changes its items. */
enum layout_id {
	LAYOUT_OTHER,
	LAYOUT_CAPTURE,
	LAYOUT_BEGIN,
	LAYOUT_END,
	LAYOUT_NAME,
	LAYOUT_IRQ_NAME,
	LAYOUT_DISK_NAME,
	LAYOUT_LOSS_BEGIN,
	LAYOUT_LOSS_END,
	LAYOUT_DROPPED,
	LAYOUT_CPU,
	LAYOUT_STEAL,
	LAYOUT_OVERHEAD,
	LAYOUT_CURRENT,
	LAYOUT_THREAD,
	LAYOUT_LISTING_START,
	LAYOUT_LISTING_END,
	LAYOUT_FORK,
	LAYOUT_EXEC,
	LAYOUT_EXIT,
	LAYOUT_RENAME,
	LAYOUT_CGROUP,
	LAYOUT_SWITCH,
	LAYOUT_WAKE,
	LAYOUT_MIGRATE,
	LAYOUT_THROTTLE,
	LAYOUT_RECLAIM_BEGIN,
	LAYOUT_RECLAIM_END,
	LAYOUT_STACK,
	LAYOUT_PERF,
	LAYOUT_CALL,
	LAYOUT_BARE_CALL,
	LAYOUT_RESULT,
	LAYOUT_MESSAGES_RESULT,
	LAYOUT_HARD_ENTER,
	LAYOUT_HARD_EXIT,
	LAYOUT_SOFT_ENTER,
	LAYOUT_SOFT_EXIT,
	LAYOUT_VECTOR_ENTER,
	LAYOUT_VECTOR_EXIT,
	LAYOUT_FILE,
	LAYOUT_FD,
	LAYOUT_BLOCK_QUEUE,
	LAYOUT_BLOCK_ISSUE,
	LAYOUT_BLOCK_REQUEUE,
	LAYOUT_BLOCK_MERGE,
	LAYOUT_BLOCK_COMPLETE,
	LAYOUT_APP,
	LAYOUT_TRACEPOINT,
	LAYOUT_COUNTER,
	LAYOUT_COUNT
};

/* What lttng-modules' events hold and struct event does not. Only other readers look at it. */
struct gloss {
	const char *comms[2]; /* stand in for the event's own where those are untold */
	const char *text;
	int32_t tid;
	int32_t pid;
	int16_t prio;
	int16_t next_prio;
	uint16_t cpu;
	uint16_t state;
	uint32_t number;
	uint32_t flags;
};

/* Room for what an event that has been read points to. */
union detail {
	struct task_info thread;
	struct counter_sample counter;
	uint64_t stack[STACK_LIMIT];
};

/* The most that a layout takes, and how far reading may look past the end of its input. */
#define LAYOUT_LIMIT_BYTES (3 * (TEXT_LIMIT + 1) + 256)
#define LAYOUT_SLACK_BYTES 256

enum layout_id layout_of(const struct event *event);
/* The event's name, or the start of it for a syscall. */
const char *layout_name(enum layout_id id);
/* Appends the members in TSDL. `args` names a syscall's three arguments. */
void layout_declare(enum layout_id id, const char *const *args, GString *out);

/* Returns the end of what it wrote, and adds to `marks`. */
uint8_t *layout_pack(enum layout_id id, const struct event *event, const struct gloss *gloss,
		     uint8_t *at, uint8_t *marks);
