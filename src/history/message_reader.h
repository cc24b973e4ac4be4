/* SPDX-License-Identifier: MIT */
/*
 * Decodes what one message_writer wrote. It trusts none of it: sizes, counts and enums are checked,
 * and a message may take only so much memory and time. One thread at a time may use a reader.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct rebase;
struct stored_type;

struct message_reader *message_reader_new(const struct rebase *rebase);
void message_reader_free(struct message_reader *reader);

/* Takes over the bytes of the writer's next message. After a failure, add no more. */
bool message_reader_add(struct message_reader *reader, GBytes *bytes);
uint32_t message_reader_count(const struct message_reader *reader);

/*
 * Reads any message that has been added, into a struct of zeroes. Whatever the result, the caller
 * clears the struct. Returns about how many bytes it takes up, or 0 if the message is invalid.
 */
size_t message_read(struct message_reader *reader, uint32_t index, const struct stored_type *type,
		    void *object);
