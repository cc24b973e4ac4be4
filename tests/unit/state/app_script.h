/* SPDX-License-Identifier: MIT */
/* Synthetic application events for the state machine, and ways to find their rows. */
#pragma once

#include "unit/lib/script.h"

#define SIGNED(name_, value)                                                \
	{                                                                   \
		.name = (name_), .type = FIELD_SIGNED, .as_signed = (value) \
	}
#define UNSIGNED(name_, value)                                                  \
	{                                                                       \
		.name = (name_), .type = FIELD_UNSIGNED, .as_unsigned = (value) \
	}
#define ADDRESS(name_, value)                                                                \
	{                                                                                    \
		.name = (name_), .type = FIELD_UNSIGNED, .hex = true, .as_unsigned = (value) \
	}
#define TEXT(name_, text)                                                          \
	{                                                                          \
		.name = (name_), .type = FIELD_STRING, .length = sizeof(text) - 1, \
		.as_string = (text)                                                \
	}

/* The last two arguments of app_script_emit(). */
#define PAYLOAD(...) \
	(const struct field[]){ __VA_ARGS__ }, sizeof((const struct field[]){ __VA_ARGS__ })
#define NO_PAYLOAD NULL, 0

#define same(a, b) g_assert_cmpint(a, ==, b)

static inline void app_script_cleanup(struct script **script)
{
	script_free(*script);
}

/* Declares `script`, which lasts to the end of the block. It knows of no CPU before a switch. */
#define APP_SCRIPT(...)                                                      \
	__attribute__((cleanup(app_script_cleanup))) struct script *script = \
		script_new(0, &(struct state_config){ __VA_ARGS__ })

/* Gives the event a name, and a payload that decodes to these fields. */
void app_script_emit(struct script *script, struct event event, const char *name,
		     const struct field *fields, size_t size);

/* A UST event that reports these ids. */
struct event from_app(int32_t pid, int32_t tid);

/* Never NULL. The interval ends a microsecond from now. */
const struct app_report *app_script_end_interval(struct script *script);
const struct app_report *app_script_totals(struct script *script);

/* These fail unless there is exactly one. */
const struct event_record *event_row(const struct app_report *report, int32_t pid,
				     const char *name);
const struct span_record *span_row(const struct app_report *report, int32_t pid, const char *name);
