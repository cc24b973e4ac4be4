/* SPDX-License-Identifier: MIT */
#include "app_script.h"

#include <string.h>

static uint32_t decode(const struct payload_decoder *decoder G_GNUC_UNUSED, const void *data,
		       uint32_t size, struct field *fields)
{
	memcpy(fields, data, size);
	return size / sizeof(*fields);
}

void app_script_emit(struct script *script, struct event event, const char *name,
		     const struct field *fields, size_t size)
{
	static const struct payload_decoder decoder = { decode };

	event.name = event.name ?: g_quark_from_string(name);
	script_name(script, NAME_EVENT, event.name, name);
	event.payload.decoder = fields ? &decoder : NULL;
	event.payload.data = fields;
	event.payload.size = size;
	script_emit(script, event);
}

struct event from_app(int32_t pid, int32_t tid)
{
	static const char comm[COMM_SIZE] = "app";

	return (struct event){ .type = EVENT_APP,
			       .app = { .local_tid = tid, .local_pid = pid, .comm = comm } };
}

static const struct app_report *report_of(const struct snapshot *snapshot)
{
	static const struct app_report empty;

	return snapshot->apps ?: &empty;
}

const struct app_report *app_script_end_interval(struct script *script)
{
	return report_of(
		script_end_interval(script, (script->now_ns - SCRIPT_START_NS) / NS_PER_US + 1));
}

const struct app_report *app_script_totals(struct script *script)
{
	return report_of(script_totals(script));
}

const struct event_record *event_row(const struct app_report *report, int32_t pid, const char *name)
{
	const struct event_record *found = NULL;

	for (uint32_t i = 0; i < report->event_count; i++) {
		if (report->events[i].owner.pid == pid && !strcmp(report->events[i].name, name)) {
			g_assert_null(found);
			found = &report->events[i];
		}
	}
	g_assert_nonnull(found);
	return found;
}

const struct span_record *span_row(const struct app_report *report, int32_t pid, const char *name)
{
	const struct span_record *found = NULL;

	for (uint32_t i = 0; i < report->span_count; i++) {
		if (report->spans[i].owner.pid == pid && !g_strcmp0(report->spans[i].name, name)) {
			g_assert_null(found);
			found = &report->spans[i];
		}
	}
	g_assert_nonnull(found);
	return found;
}
