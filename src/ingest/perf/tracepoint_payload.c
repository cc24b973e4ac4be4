/* SPDX-License-Identifier: MIT */
#include "ingest/perf/tracepoint_payload.h"

static bool is_integer_size(unsigned int size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct field integer_field(const struct tep_format_field *format, struct raw_field location,
				  const uint8_t *raw)
{
	if (format->flags & TEP_FIELD_IS_SIGNED)
		return (struct field){ .type = FIELD_SIGNED,
				       .as_signed = raw_field_signed(location, raw) };
	return (struct field){ .type = FIELD_UNSIGNED,
			       .hex = format->flags & TEP_FIELD_IS_POINTER,
			       .as_unsigned = raw_field_unsigned(location, raw) };
}

/* libtraceevent also marks arrays of u8, such as addresses, as strings. */
static bool is_text(const struct tep_format_field *format)
{
	return (format->flags & TEP_FIELD_IS_STRING) && strstr(format->type, "char") &&
	       !strstr(format->type, "unsigned");
}

/* `room` is at least 2. What is neither an integer nor an array of them shows as bytes. */
static uint32_t decode_array(const struct tep_format_field *format, struct raw_field data,
			     const uint8_t *raw, struct field *fields, uint32_t room)
{
	uint16_t step = is_integer_size(format->elementsize) ? format->elementsize : 1;
	uint32_t count = 0;

	fields[count++] = (struct field){ .type = FIELD_ARRAY };
	for (uint32_t at = 0; at + step <= data.size && count < room - 1; at += step)
		fields[count++] = integer_field(
			format, (struct raw_field){ .offset = data.offset + at, .size = step },
			raw);
	fields[count++] = (struct field){ .type = FIELD_END };
	return count;
}

static uint32_t decode_field(const struct tep_format_field *format, const uint8_t *raw,
			     uint32_t size, struct field *fields, uint32_t room)
{
	struct raw_field data = raw_field_data(raw_field_of(format), raw, size);

	/* An array of no size takes the rest of the record. */
	if (!format->size)
		data.size = size - format->offset;
	if (is_text(format)) {
		const char *text = (const char *)raw + data.offset;

		fields[0] = (struct field){ .type = FIELD_STRING,
					    .as_string = text,
					    .length = strnlen(text, data.size) };
		return 1;
	}
	if ((format->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) ||
	    !is_integer_size(data.size))
		return decode_array(format, data, raw, fields, room);
	fields[0] = integer_field(format, data, raw);
	return 1;
}

static uint32_t decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
		       struct field *fields)
{
	const struct tep_event *event = ((const struct tracepoint_decoder *)decoder)->format;
	uint32_t count = 0;

	for (const struct tep_format_field *format = event->format.fields;
	     format && count + 2 <= FIELD_LIMIT; format = format->next) {
		struct field *first = fields + count;

		if (format->offset < 0 || format->size < 0 ||
		    (uint64_t)format->offset + format->size > size)
			continue;
		count += decode_field(format, data, size, first, FIELD_LIMIT - count);
		first->name = format->name;
	}
	return count;
}

struct tracepoint_decoder tracepoint_decoder_of(const struct tep_event *format)
{
	return (struct tracepoint_decoder){ { decode }, format };
}
