/* SPDX-License-Identifier: MIT */
/*
 * The pieces that the lines of --dump are made of: the time, the thread, arguments and results.
 * Private to the dump, which owns the buffers, and used on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "base/text.h"
#include "event/event_schema.h"
#include "state/state.h"

/* A thread as it is shown. */
struct dump_thread {
	uint32_t serial;
	int32_t tid; /* or NO_ID */
	char comm[ACTOR_NAME_SIZE];
	bool selected;
	bool own; /* it is one of tracetop's */
};

struct dump {
	struct state *state;
	enum charset charset;
	GString *out;
	GString *column;
	struct dump_thread column_of;
	/* By thread: the arguments of its syscall as text, for the line of its exit. */
	struct intmap entries;
	struct field fields[FIELD_LIMIT];

	/* How tracetop itself appears in a live capture. */
	int32_t own_pid;
	char own_comm[COMM_SIZE];
	uint64_t own_since_ns;
};

/* The event that is being printed, and the thread that was current on its CPU. */
struct dump_line {
	struct dump *dump;
	GString *out;
	const struct event *event;
	struct dump_thread current;
};

void dump_append_signed(GString *out, const char *before, int64_t number);
void dump_append_seconds(GString *out, uint64_t ns);
void dump_append_text(const struct dump_line *line, const char *before, const char *raw);
void dump_append_thread(const struct dump_line *line, const char *before,
			const struct dump_thread *thread);
struct dump_thread dump_unknown_thread(const struct dump *dump, int32_t pid, int32_t tid,
				       const char *comm);
struct dump_thread dump_thread_of(const struct dump_line *line,
				  const struct thread_identity *identity);
struct dump_thread dump_thread_by_tid(const struct dump_line *line, int32_t tid, const char *comm);
bool dump_shows(const struct dump_thread *thread);
void dump_begin(const struct dump_line *line, const struct dump_thread *thread, const char *what);
void dump_append_payload(const struct dump_line *line, GString *out);
void dump_append_argument(const struct dump_line *line, int32_t value);
void dump_append_arguments(const struct dump_line *line, const struct open_call *open);
void dump_append_result(GString *out, int64_t value);
/* Appends " name=value". */
void dump_append_member(const struct dump_line *line, const struct event_field *member,
			const char *body);
