/* SPDX-License-Identifier: MIT */
/*
 * libbabeltrace2 aborts or crashes on some metadata, so it runs in a child process. This is what
 * the reader and that child say to each other over a socket. Each owns one end, and uses it on one
 * thread at a time.
 *
 * A message has a header and a body. Except in an event, the body is a row of numbers and texts.
 */
#pragma once

#include "base/error.h"
#include "ctf/decode.h"

#define NO_CYCLES UINT64_MAX
#define CHANNEL_BUFFER_SIZE 65536

extern const char babeltrace_program_name[];

enum babeltrace_message_kind {
	/* To the child. */
	MESSAGE_OPEN_FILES, /* body: the folders */
	MESSAGE_OPEN_RELAY, /* body: the URL */
	MESSAGE_RESUME,

	MESSAGE_OPENED,
	MESSAGE_WAITING, /* nothing more comes before a MESSAGE_RESUME */
	MESSAGE_ENDED,
	MESSAGE_FAILED, /* number: an enum error_code; body: why */
	MESSAGE_INACTIVITY, /* number: the time in ns up to which nothing has happened */

	/* The subject is a trace. babeltrace_mirror.c writes the bodies. */
	MESSAGE_TRACE,
	MESSAGE_STREAM_CLASS, /* number: its id */
	MESSAGE_EVENT_CLASS, /* number: the id of its stream class */

	/* The subject is a stream. */
	MESSAGE_STREAM_BEGIN, /* number: the id of its class; body: its trace */
	MESSAGE_STREAM_END,
	MESSAGE_PACKET_BEGIN, /* number: the CPU */
	MESSAGE_PACKET_END,
	MESSAGE_EVENT, /* number: the id of its class; body: its contexts and payload */
	MESSAGE_DISCARDED_EVENTS, /* number: how many */
	MESSAGE_DISCARDED_PACKETS, /* likewise */
};

struct babeltrace_message {
	uint32_t kind;
	uint32_t body_size;
	uint64_t subject; /* its address in the child */
	uint64_t number;
	uint64_t cycles; /* of the stream's clock, or NO_CYCLES */
};

/* It has buffers of its own, since exit() would wait for a thread that is blocked in a FILE. */
struct babeltrace_channel {
	int fd;
	GByteArray *body; /* of the message that was received last, or that is sent next */
	size_t taken; /* bytes of a received body */
	GByteArray *unsent;
	size_t unread_start, unread_end;
	uint8_t unread[CHANNEL_BUFFER_SIZE];
};

/* Takes over the socket. */
void channel_open(struct babeltrace_channel *channel, int fd);
void channel_close(struct babeltrace_channel *channel);

/* Sends it with the channel's body, and empties that. Nothing need arrive before a flush. */
void channel_send(struct babeltrace_channel *channel, struct babeltrace_message message);
/* If the other side has gone, the next channel_receive() tells. */
void channel_flush(struct babeltrace_channel *channel);
/* False if the other side has gone, or with an error if the message is too large. */
bool channel_receive(struct babeltrace_channel *channel, struct babeltrace_message *message,
		     GError **error);

void body_put_number(GByteArray *body, uint64_t number);
void body_put_text(GByteArray *body, const char *text);

/* Past the end of the body these give 0 and "". A text lasts as long as the body. */
uint64_t channel_take_number(struct babeltrace_channel *channel);
const char *channel_take_text(struct babeltrace_channel *channel);

static inline bool channel_has_more(const struct babeltrace_channel *channel)
{
	return channel->taken < channel->body->len;
}
