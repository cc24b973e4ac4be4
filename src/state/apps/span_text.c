/* SPDX-License-Identifier: MIT */
#include "state/apps/span_text.h"

#define TEXT_FIELD "span_text"
#define SPAN_TEXT_LIMIT 1024

void span_text_note(struct apps *apps, struct app_thread *thread, struct app_event_name *name,
		    const struct event *event)
{
	if (name->text_use == TEXT_USE_UNKNOWN) {
		payload_decode(&apps->fields, event);
		name->text_use =
			payload_find(&apps->fields, TEXT_FIELD) ? TEXT_USE_THREAD : TEXT_USE_NONE;
	}
	if (name->text_use == TEXT_USE_THREAD)
		payload_keep(&thread->span_text, event, &apps->text_bytes);
}

static char *text_of(const struct field *field)
{
	if (!field || field->type != FIELD_STRING || !field->length)
		return NULL;
	return g_ref_string_new_len(field->as_string, MIN(field->length, SPAN_TEXT_LIMIT));
}

static char *first_string(const struct payload_fields *fields)
{
	char *text = NULL;

	for (uint32_t i = 0; !text && i < fields->count; i++)
		text = text_of(&fields->items[i]);
	return text;
}

static void decode_kept(struct payload_fields *fields, const struct kept_payload *kept)
{
	fields->count = kept->decoder && !kept->missing
				? kept->decoder->decode(kept->decoder, kept->data ?: "", kept->size,
							fields->items)
				: 0;
}

char *span_text_new(struct apps *apps, const struct app_thread *thread,
		    const struct kept_payload *begin, const struct event *end)
{
	struct payload_fields *fields = &apps->fields;
	char *text;

	decode_kept(fields, begin);
	if ((text = first_string(fields)))
		return text;
	payload_decode(fields, end);
	if ((text = first_string(fields)))
		return text;
	decode_kept(fields, &thread->span_text);
	if ((text = text_of(payload_find(fields, TEXT_FIELD))))
		return text;

	g_autoptr(GString) all = g_string_new(NULL);

	decode_kept(fields, begin);
	fields_append_text(all, fields->items, fields->count, CHARSET_UTF8);
	return all->len ? g_ref_string_new_len(all->str, MIN(all->len, SPAN_TEXT_LIMIT)) : NULL;
}
