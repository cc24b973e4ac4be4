/* SPDX-License-Identifier: MIT */
#include "ingest/trace/babeltrace_channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Two contexts and a payload. */
#define BODY_LIMIT (UINT64_C(3) * CTF_EVENT_LIMIT)

void channel_open(struct babeltrace_channel *channel, int fd)
{
	channel->fd = fd;
	/* An empty array would otherwise have no data to point to. */
	channel->body = g_byte_array_sized_new(CHANNEL_BUFFER_SIZE);
	channel->unsent = g_byte_array_new();
	channel->taken = channel->unread_start = channel->unread_end = 0;
}

void channel_close(struct babeltrace_channel *channel)
{
	close(channel->fd);
	g_byte_array_unref(channel->body);
	g_byte_array_unref(channel->unsent);
}

void channel_send(struct babeltrace_channel *channel, struct babeltrace_message message)
{
	message.body_size = channel->body->len;
	g_byte_array_append(channel->unsent, (const uint8_t *)&message, sizeof(message));
	g_byte_array_append(channel->unsent, channel->body->data, message.body_size);
	g_byte_array_set_size(channel->body, 0);
	if (channel->unsent->len >= CHANNEL_BUFFER_SIZE)
		channel_flush(channel);
}

void channel_flush(struct babeltrace_channel *channel)
{
	GByteArray *unsent = channel->unsent;

	for (size_t done = 0; done < unsent->len;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			send(channel->fd, unsent->data + done, unsent->len - done, MSG_NOSIGNAL));

		if (count < 0)
			break;
		done += count;
	}
	g_byte_array_set_size(unsent, 0);
}

static bool read_exactly(struct babeltrace_channel *channel, void *target, size_t size)
{
	for (size_t done = 0; done < size;) {
		if (channel->unread_start == channel->unread_end) {
			ssize_t count = TEMP_FAILURE_RETRY(
				read(channel->fd, channel->unread, sizeof(channel->unread)));

			if (count <= 0)
				return false;
			channel->unread_start = 0;
			channel->unread_end = count;
		}

		size_t part = MIN(size - done, channel->unread_end - channel->unread_start);

		memcpy((uint8_t *)target + done, channel->unread + channel->unread_start, part);
		channel->unread_start += part;
		done += part;
	}
	return true;
}

bool channel_receive(struct babeltrace_channel *channel, struct babeltrace_message *message,
		     GError **error)
{
	if (!read_exactly(channel, message, sizeof(*message)))
		return false;
	if (message->body_size > BODY_LIMIT)
		return error_set(error, ERROR_UNSUPPORTED,
				 "an event is larger than the limit of %u MiB",
				 CTF_EVENT_LIMIT >> 20);
	g_byte_array_set_size(channel->body, message->body_size);
	channel->taken = 0;
	return read_exactly(channel, channel->body->data, message->body_size);
}

void body_put_number(GByteArray *body, uint64_t number)
{
	g_byte_array_append(body, (const uint8_t *)&number, sizeof(number));
}

void body_put_text(GByteArray *body, const char *text)
{
	g_byte_array_append(body, (const uint8_t *)(text ?: ""), strlen(text ?: "") + 1);
}

uint64_t channel_take_number(struct babeltrace_channel *channel)
{
	size_t size = MIN(sizeof(uint64_t), channel->body->len - channel->taken);
	uint64_t number = 0;

	memcpy(&number, channel->body->data + channel->taken, size);
	channel->taken += size;
	return number;
}

const char *channel_take_text(struct babeltrace_channel *channel)
{
	const char *text = (const char *)channel->body->data + channel->taken;
	size_t left = channel->body->len - channel->taken, length = strnlen(text, left);

	channel->taken += MIN(length + 1, left);
	return length < left ? text : "";
}
