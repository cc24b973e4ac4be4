/* SPDX-License-Identifier: MIT */
/*
 * Helpers with which the files in tables/ define columns and build rows. All memory that they
 * return belongs to the `struct rows`. Main thread only.
 */
#pragma once

#include "views/table.h"

#define COLUMN(key_, heading_, unit_, help_, ...)                                       \
	{                                                                               \
		.key = (key_), .heading = (heading_), .unit = (unit_), .help = (help_), \
		__VA_ARGS__                                                             \
	}
#define COLUMN_SETS(...) ((const struct column *const[]){ __VA_ARGS__, NULL })
/* For the getters below that read a member of what row->data points to. */
#define READ(getter, type, member) .get = (getter), .arg = offsetof(type, member)

#define TID_COLUMN(help) COLUMN("tid", "TID", UNIT_ID, help, .flags = COLUMN_NAMES, .get = get_tid)
#define PID_COLUMN \
	COLUMN("pid", "PID", UNIT_ID, "The process's id", .flags = COLUMN_NAMES, .get = get_pid)
#define COMM_COLUMN(help) \
	COLUMN("comm", "COMMAND", UNIT_TEXT, help, .flags = COLUMN_NAMES, .get = get_name)

#define FOLDED_COLUMN                                                                \
	COLUMN("folded", "FOLDED", UNIT_FLAG,                                        \
	       "Whether the row sums exited threads that have no rows of their own", \
	       .get = get_folded, .drop = 9)

#define ACTOR_KINDS \
	"thread, command, irq, softirq, throttled, idle-exit, timeout, signal, disk or others"

/* Adds a row with no ids, to be filled in before the next is added. */
struct row *rows_add(struct rows *rows, uint64_t id, const void *data);
/* Makes a thread or an interrupt the row's subject. */
void row_set_actor(struct row *row, const struct actor *actor);
void row_set_process(struct row *row, uint32_t process_id, int32_t pid, const char *comm);

/* Zeroed memory, and strings, that last as long as the rows. Equal strings are kept once. */
void *rows_alloc(struct rows *rows, size_t size);
const char *rows_keep(struct rows *rows, const char *text);
/* Also frees `text`. */
const char *rows_keep_and_free(struct rows *rows, char *text);
/* Empty statistics, which are freed with the rows. */
struct thread_stats *rows_stats(struct rows *rows);

/* For making a row's id, with hash_mix(). */
uint64_t id_of_text(const char *text);

static inline struct value value_unknown(void)
{
	return (struct value){ .type = VALUE_UNKNOWN };
}

static inline struct value value_unsigned(uint64_t number)
{
	return (struct value){ .type = VALUE_UNSIGNED, .as_unsigned = number };
}

static inline struct value value_signed(int64_t number)
{
	return (struct value){ .type = VALUE_SIGNED, .as_signed = number };
}

static inline struct value value_real(double number)
{
	return (struct value){ .type = VALUE_REAL, .as_real = number };
}

static inline struct value value_text(const char *text)
{
	return text ? (struct value){ .type = VALUE_TEXT, .as_text = text } : value_unknown();
}

static inline struct value value_id(int32_t id)
{
	return id == NO_ID ? value_unknown() : value_signed(id);
}

static inline struct value value_fields(const struct field *fields, uint32_t count)
{
	return (struct value){ .type = VALUE_FIELDS, .field_count = count, .as_fields = fields };
}

/* Unknown unless it is a number. */
struct value value_of_field(const struct field *field);
/* The first two divide by the snapshot's duration. */
struct value value_rate(const struct rows *rows, double amount);
struct value value_percent(const struct rows *rows, uint64_t ns);
struct value value_share(uint64_t part, uint64_t whole);
/* Unknown without samples. 100 gives the maximum. */
struct value value_percentile(const struct hist *hist, unsigned int percent);

/* The name of a thread or an interrupt, else "idle", "quota" or "others". NULL if unknown. */
const char *actor_label(const struct actor *actor);
struct value value_policy(const struct actor *actor);
struct value value_priority(const struct actor *actor);

typedef struct value getter(struct rows *rows, const struct row *row, size_t arg);

/* Begins the definition of a getter, few of which need all three parameters. */
#define GETTER(name)                                                                            \
	struct value name(G_GNUC_UNUSED struct rows *rows, G_GNUC_UNUSED const struct row *row, \
			  G_GNUC_UNUSED size_t arg)

/* These read members of `struct row`. */
getter get_tid, get_pid, get_name, get_exited, get_folded;
/* These read the member at offset `arg` of row->data. get_nonzero treats 0 as unknown. */
getter get_u64, get_nonzero, get_rate, get_percent, get_u32, get_flag, get_text;
/* These read a struct hist at that offset. */
getter get_p50, get_p99, get_max, get_mean;
/* These read a struct actor at that offset. */
getter get_actor_name, get_actor_tid, get_actor_kind, get_actor_policy, get_actor_priority;
