/* SPDX-License-Identifier: MIT */
/* How applications' counters, events and spans are stored. */
#include <string.h>

#include "history/stored_interval.h"
#include "history/stored_types.h"
#include "state/public/payload_copy.h"

/* clang-format off */
#define STORED struct app_owner
static const struct stored_type stored_app_owner = { FIELDS(
	ONE(1, process_id, SERIAL),
	ONE(2, pid, SIGNED),
	ONE(3, comm, CHARS),
	ONE(4, selected, FLAG)) };
#undef STORED

#define STORED struct code_place
static const struct stored_type stored_code_place = { FIELDS(
	ONE(1, binary, LABEL),
	ONE(2, build_id, LABEL),
	ONE(3, offset, NUMBER)) };
#undef STORED

#define STORED struct counter_record
static const struct stored_type stored_counter_record = { FIELDS(
	ONE(1, owner, OF(app_owner)),
	ONE(2, id, SERIAL),
	ONE(3, provider, LABEL),
	ONE(4, name, LABEL),
	ONE(5, has_delta, FLAG),
	ONE(6, exited, FLAG),
	ONE(7, value, SIGNED),
	ONE(8, delta, SIGNED),
	ONE(9, delta_ns, NUMBER)) };
#undef STORED
/* clang-format on */

/* ---- Events ---- */

static bool is_string(const void *field)
{
	return ((const struct field *)field)->type == FIELD_STRING;
}

static bool is_number(const void *field)
{
	return ((const struct field *)field)->type <= FIELD_REAL;
}

static bool is_integer(const void *field)
{
	return ((const struct field *)field)->type <= FIELD_UNSIGNED;
}

static void pack_string(const void *object, GString *out)
{
	const struct field *field = object;

	g_string_append_len(out, field->as_string, field->length);
}

/* It points into the message until finish_event() copies it. */
static bool unpack_string(void *object, struct wire_input bytes)
{
	struct field *field = object;

	field->as_string = (const char *)bytes.next;
	field->length = wire_left(&bytes);
	return true;
}

/* clang-format off */
#define STORED struct field
static const struct stored_type stored_payload_field = { FIELDS(
	ONE(1, name, INTERNED),
	ONE(2, type, BELOW(FIELD_END + 1)),
	ONE(3, hex, FLAG),
	ONE(4, as_unsigned, NUMBER, .applies = is_number),
	ONE(5, enum_label, INTERNED, .applies = is_integer),
	{ 6, STORED_PACKED, .applies = is_string, .pack = pack_string, .unpack = unpack_string }) };
#undef STORED

#define STORED struct field_stats
static const struct stored_type stored_field_stats = { FIELDS(
	ONE(1, name, LABEL),
	ONE(2, min.type, BELOW(FIELD_REAL + 1)),
	ONE(3, min.hex, FLAG),
	ONE(4, min.as_unsigned, NUMBER),
	ONE(5, max.type, BELOW(FIELD_REAL + 1)),
	ONE(6, max.hex, FLAG),
	ONE(7, max.as_unsigned, NUMBER),
	ONE(8, sum, REAL),
	ONE(9, count, NUMBER)) };
#undef STORED
/* clang-format on */

static bool finish_event(void *object, const struct rebase *rebase G_GNUC_UNUSED)
{
	struct event_record *event = object;
	g_autofree struct field *fields = event->last;
	int depth = 0;

	event->last = payload_copy(fields, event->last_count);
	for (uint32_t i = 0; i < event->last_count && depth >= 0; i++)
		depth += (fields[i].type == FIELD_STRUCT || fields[i].type == FIELD_ARRAY) -
			 (fields[i].type == FIELD_END);
	return !depth;
}

/* clang-format off */
#define STORED struct event_record
static const struct stored_type stored_event_record = { FIELDS(
	ONE(1, owner, OF(app_owner)),
	ONE(2, name, LABEL),
	ONE(3, place, OF(code_place)),
	ONE(4, count, NUMBER),
	ONE(5, last_ns, MOMENT),
	ONE(6, has_last, FLAG),
	ALLOCATED(7, last, last_count, OF(payload_field), .capacity = FIELD_LIMIT),
	ALLOCATED(8, stats, stats_count, OF(field_stats), .capacity = FIELD_LIMIT)),
	.finish = finish_event };
#undef STORED
/* clang-format on */

/* ---- Spans ---- */

/* clang-format off */
#define STORED struct span_parts
static const struct stored_type stored_span_parts = { FIELDS(
	ONE(1, run_ns, NUMBER),
	ONE(2, wait_ns, NUMBER),
	ONE(3, sleep_ns, NUMBER),
	ONE(4, blocked_ns, NUMBER),
	ONE(5, unknown_ns, NUMBER),
	ONE(6, held_up_ns, NUMBER)) };
#undef STORED

#define STORED struct span_instance
static const struct stored_type stored_span_instance = { FIELDS(
	ONE(1, thread, OF(actor)),
	ONE(2, start_ns, MOMENT),
	ONE(3, duration_ns, NUMBER),
	ONE(4, parts, OF(span_parts)),
	ONE(5, holder, OF(actor)),
	ONE(6, text, LABEL)) };
#undef STORED

#define STORED struct span_record
static const struct stored_type stored_span_record = { FIELDS(
	ONE(1, owner, OF(app_owner)),
	ONE(2, name, LABEL),
	ONE(3, function, OF(code_place)),
	ONE(4, time, OF(hist)),
	ONE(5, parts, OF(span_parts)),
	FIXED(6, slowest, COUNTED_BY(slowest_count), OF(span_instance))) };
#undef STORED

#define STORED struct app_report
const struct stored_type stored_app_report = { FIELDS(
	ALLOCATED(1, counters, counter_count, OF(counter_record)),
	ALLOCATED(2, events, event_count, OF(event_record)),
	ALLOCATED(3, spans, span_count, OF(span_record)),
	ONE(4, counters_left_out, NUMBER)) };
#undef STORED
/* clang-format on */
