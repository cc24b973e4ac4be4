/* SPDX-License-Identifier: MIT */
/*
 * The payload of a probe's event. For each argument it has the type in one byte and the value in
 * eight; a string's value is its length, and its bytes follow. Any thread may decode one.
 */
#pragma once

#include "event/event_buffer.h"
#include "ingest/usdt/usdt_classes.h"
#include "ingest/usdt/usdt_record.h"

/* Gives the event the hit's arguments, in memory from the buffer. */
void usdt_payload_pack(struct event *event, struct event_buffer *buffer,
		       const struct usdt_class *class, const struct usdt_hit *hit);
/* `decoder` is that of a struct usdt_class. */
uint32_t usdt_payload_decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
			     struct field *fields);
