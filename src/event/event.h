/* SPDX-License-Identifier: MIT */
/*
 * The one event that every source produces and that the state machine and the recorder consume.
 * events.def lists its types and their members; this header holds the values that they take.
 *
 * Whatever an event points to belongs to its stream, and lasts only while the capture thread
 * delivers the event. Strings are raw bytes from the traced system. Thread ids are those of the
 * root pid namespace unless they are called local, and id 0 is a CPU's idle task. An event that
 * names no thread is about the thread that is current on its CPU.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/fields.h"
#include "base/process_details.h"
#include "base/terms.h"

/* The order of the types means nothing: test for a class with event_is(). */
enum event_type {
#define EVENT(type, ...) EVENT_##type,
#include "event/events.def"
	EVENT_TYPE_COUNT
};

enum event_class_flag {
	EVENT_CLASS_CAPTURE = 1 << 0, /* about the capture, and not about what was captured */
	EVENT_CLASS_SYSCALL = 1 << 1,
	EVENT_CLASS_IRQ = 1 << 2,
	EVENT_CLASS_BLOCK = 1 << 3,
	EVENT_CLASS_APP = 1 << 4, /* from --ust, --event or a counter */
	EVENT_CLASS_NAMED = 1 << 5, /* a recording calls it by `event->name` */
	/* A statedump does not depend on it, so the flight buffer can evict it unread. */
	EVENT_CLASS_TRANSIENT = 1 << 6,
	EVENT_CLASS_SILENT = 1 << 7, /* --dump prints it only if it has a name */
};

/* Whether the type is in any of the classes. */
static inline bool event_is(enum event_type type, unsigned int classes)
{
	static const uint16_t classes_of[EVENT_TYPE_COUNT] = {
#define EVENT(type, member, classes, ...) classes,
#include "event/events.def"
	};

	return classes_of[type] & classes;
}

enum event_flag {
	/* Made by tracetop and not by the traced system, or a further event from one record. */
	EVENT_UNCOUNTED = 1 << 0,
};

#define EVENT_NO_CPU 0xffff

enum name_space {
	NAME_SYSCALL, /* ids are the source's own, below SYSCALL_ID_LIMIT */
	NAME_IRQ, /* the id is name_irq_id(); softirqs have their usual names anyway */
	NAME_CGROUP, /* a path such as "/system.slice/cron.service"; id 0 is unknown */
	NAME_DISK, /* the id is major << 20 | minor */
	NAME_EVENT, /* ids come from source_new_event_id() */
	NAME_PERF, /* ids are below PERF_COUNTER_LIMIT */
	NAME_HOST,
	NAME_USER, /* the id is a uid */
	NAME_SPAN, /* a BEGIN,END that the user chose during the capture, and is timed from here on
		    */
};

#define NAME_SPACE_COUNT (NAME_SPAN + 1)

static inline uint64_t name_irq_id(enum irq_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

/* The state in which a thread leaves its CPU, or is found by a listing. */
enum task_state {
	TASK_UNKNOWN,
	TASK_RUNNABLE,
	TASK_SLEEPING, /* interruptible, idle, frozen or parked */
	TASK_BLOCKED, /* uninterruptible, killable or not */
	TASK_DEAD,
	TASK_STOPPED, /* by a signal or a debugger */
};

#define TASK_STATE_COUNT (TASK_STOPPED + 1)

#define SYSCALL_ID_LIMIT 0x4000
#define SYSCALL_UNKNOWN 0xffff /* the source does not say whether the thread is in one */
#define SYSCALL_NONE 0xfffe /* it is in none */

#define ID_UNKNOWN (-1)
/* As a perf event's tid: the CPU's count, whose growth goes to the thread that last left it. */
#define PERF_OUTGOING (-2)
#define PRIO_UNKNOWN INT16_MIN

enum thread_flag {
	THREAD_KERNEL = 1 << 0,
	THREAD_SHARES_FDS = 1 << 1, /* a forked process that shares its parent's fd table */
};

/* Which pairs of members of a struct task_usage are known. */
enum usage_flag {
	USAGE_TIMES = 1 << 0,
	USAGE_BYTES = 1 << 1,
	USAGE_DISK_BYTES = 1 << 2,
	USAGE_FAULTS = 1 << 3,
};

enum switch_flag {
	SWITCH_THROTTLED = 1 << 0, /* prev's cgroup has run out of quota on this CPU */
	SWITCH_IOWAIT = 1 << 1,
	SWITCH_NEXT_KERNEL = 1 << 2,
};

enum block_flag {
	BLOCK_WAITED = 1 << 0, /* a synchronous request, and so no writeback */
	BLOCK_CONTINUES = 1 << 1, /* its data is done; it completes again, empty, after a flush */
};

/* The bodies. A pointer can be declared only by a macro that the deep copy knows. */
#define BODY(member, tag, ...) \
	struct tag {           \
		__VA_ARGS__    \
	};
#define ARRAY(type, name, count) \
	type name[count];        \
	_Static_assert((type)0.5 == 0, #name " must be an integer");
#define INT(type, name, ...) \
	type name;           \
	_Static_assert((type)0.5 == 0, #name " must be an integer");
#define HEX INT
#define BOOL(name, ...) bool name;
#define CPU(name, ...) uint16_t name; /* below CPU_LIMIT, or EVENT_NO_CPU */
#define SYSCALL(name, ...) uint16_t name; /* an id, SYSCALL_NONE or SYSCALL_UNKNOWN */
#define CHARS(name, ...) char name[COMM_SIZE];
#define COMM(name, ...) const char *name;
#define TEXT(name, ...) const char *name;
#define STACK(name, count, ...) \
	const uint64_t *name;   \
	uint32_t count;
#define CALL(name) struct call name;
#include "event/events.def"

/* A task_info in which all but the id is unknown. */
static inline struct task_info task_info_of(int32_t tid)
{
	return (struct task_info){
		.tid = tid,
		.pid = ID_UNKNOWN,
		.ppid = ID_UNKNOWN,
		.local_tid = ID_UNKNOWN,
		.local_pid = ID_UNKNOWN,
		.local_ppid = ID_UNKNOWN,
		.policy = POLICY_UNKNOWN,
		.file_kind = FILE_UNKNOWN,
		.prio = PRIO_UNKNOWN,
		.cpu = EVENT_NO_CPU,
		.call.id = SYSCALL_UNKNOWN,
	};
}

struct event {
	uint64_t time_ns;
	uint8_t type;
	uint8_t flags;
	uint16_t cpu; /* below CPU_LIMIT, or EVENT_NO_CPU */
	/* If not 0, a NAME_EVENT id: the event counts in the events table and has `payload`. */
	uint32_t name;

	union {
		uint64_t value;
		const void *indirect; /* any INDIRECT_BODY */
#define BODY(member, tag, ...) struct tag member;
#define INDIRECT_BODY(member, tag, ...) const struct tag *member;
#include "event/events.def"
	};

	struct {
		const struct payload_decoder *decoder; /* NULL if there is no payload */
		const void *data;
		uint32_t size;
	} payload;
};

/* Takes events in time order. */
typedef void event_sink(void *context, const struct event *events, uint32_t count);
