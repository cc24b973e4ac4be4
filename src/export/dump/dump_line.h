/* SPDX-License-Identifier: MIT */
/* The pieces that the lines of --dump are made of: who, when, arguments and results. */
#pragma once

#include "base/intmap.h"
#include "base/text.h"
#include "state/state.h"

/* A thread as it is shown. */
struct who {
	uint32_t serial;
	int32_t tid; /* or NO_ID */
	char comm[ACTOR_NAME_SIZE];
	bool selected;
	bool own;
};

struct dump {
	struct state *state;
	struct output *output;
	GError *failure;
	enum charset charset;
	GString *out;
	GString *column;
	struct who column_of;
	/* By thread: the arguments of its syscall as a trace's entry gave them, for its exit. */
	struct intmap entries;
	struct field fields[FIELD_LIMIT];

	/* How this very process looks in a live capture. */
	int32_t own_pid;
	char own_comm[COMM_SIZE];
	uint64_t own_since_ns;
};

/* The event in hand, and who it happened in. */
struct line {
	struct dump *dump;
	GString *out;
	const struct event *event;
	struct who current;
};

void line_append_signed(GString *out, const char *before, int64_t number);
void line_append_seconds(GString *out, uint64_t ns);
void line_append_text(const struct line *line, const char *before, const char *raw);
void line_append_who(const struct line *line, const char *before, const struct who *who);
struct who line_stranger(const struct dump *dump, int32_t pid, int32_t tid, const char *comm);
struct who line_who_of(const struct line *line, const struct thread_identity *identity);
struct who line_thread_numbered(const struct line *line, int32_t tid, const char *comm);
bool line_shows(const struct who *who);
void line_begin(const struct line *line, const struct who *who, const char *what);
void line_append_payload(const struct line *line, GString *out);
void line_append_argument(const struct line *line, int32_t value);
void line_append_arguments(const struct line *line, const struct open_call *open);
void line_append_result(GString *out, int64_t value);
