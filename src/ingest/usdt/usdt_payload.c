/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_payload.h"

#define ITEM_BYTES (1 + sizeof(uint64_t))
#define UNREADABLE "(unreadable)"

struct packed_argument {
	uint8_t type;
	uint64_t value;
	const char *text;
};

static struct packed_argument string_of(const struct usdt_class *class, const struct usdt_hit *hit,
					uint32_t index, const char *text)
{
	int64_t bytes = (int64_t)hit->values[index];
	uint64_t length = CLAMP(bytes, 1, USDT_STRING_BYTES) - 1;
	uint32_t next = index + 1;

	if (bytes < 0 || hit->types[index] == USDT_UNKNOWN)
		return (struct packed_argument){ USDT_STRING, strlen(UNREADABLE), UNREADABLE };
	if (next < hit->count && class->arguments.formats[next] == USDT_AS_LENGTH &&
	    hit->types[next] != USDT_UNKNOWN)
		length = MIN(length, hit->values[next]);
	return (struct packed_argument){ USDT_STRING, length, text };
}

void usdt_payload_pack(struct event *event, struct event_buffer *buffer,
		       const struct usdt_class *class, const struct usdt_hit *hit)
{
	struct packed_argument arguments[USDT_ARGUMENT_LIMIT];
	const char *text = (const char *)(hit + 1);
	uint32_t count = MIN(hit->count, USDT_ARGUMENT_LIMIT), size = count * ITEM_BYTES;

	for (uint32_t i = 0; i < count; i++) {
		arguments[i] = (struct packed_argument){ hit->types[i], hit->values[i], NULL };
		if (class->arguments.formats[i] == USDT_AS_STRING) {
			arguments[i] = string_of(class, hit, i, text);
			size += arguments[i].value;
			text += USDT_STRING_BYTES;
		}
	}

	uint8_t *at = event_buffer_alloc(buffer, size + 1);

	event->payload.decoder = &class->decoder;
	event->payload.data = at;
	event->payload.size = size;
	for (uint32_t i = 0; i < count; i++) {
		*at++ = arguments[i].type;
		at = mempcpy(at, &arguments[i].value, sizeof(uint64_t));
		if (arguments[i].text)
			at = mempcpy(at, arguments[i].text, arguments[i].value);
	}
}

static double float_of(uint32_t bits)
{
	float number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

uint32_t usdt_payload_decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
			     struct field *fields)
{
	static const uint8_t field_types[] = {
		[USDT_SIGNED] = FIELD_SIGNED, [USDT_UNSIGNED] = FIELD_UNSIGNED,
		[USDT_FLOAT] = FIELD_REAL,    [USDT_DOUBLE] = FIELD_REAL,
		[USDT_STRING] = FIELD_STRING,
	};
	const struct usdt_arguments *arguments = &((const struct usdt_class *)decoder)->arguments;
	const uint8_t *at = data, *end = at + size;
	uint32_t count = 0;

	for (uint32_t i = 0; at < end; i++) {
		uint8_t type = *at;
		struct field field = { .name = arguments->names[i], .type = field_types[type] };

		memcpy(&field.as_unsigned, at + 1, sizeof(uint64_t));
		at += ITEM_BYTES;
		if (type == USDT_STRING) {
			field.length = field.as_unsigned;
			field.as_string = (const char *)at;
			at += field.length;
		} else if (type == USDT_FLOAT) {
			field.as_real = float_of(field.as_unsigned);
		} else if (type != USDT_DOUBLE) {
			field.hex = arguments->formats[i] == USDT_AS_HEX;
		}
		if (type != USDT_UNKNOWN && arguments->formats[i] != USDT_AS_LENGTH)
			fields[count++] = field;
	}
	return count;
}
