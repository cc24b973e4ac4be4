/* SPDX-License-Identifier: MIT */
/*
 * Encodes structs by their stored_type. Text and shared values become definitions, which later
 * messages of the same writer refer to by number. One thread at a time may use a writer.
 */
#pragma once

#include <glib.h>

struct stored_type;

struct message_writer *message_writer_new(void);
void message_writer_free(struct message_writer *writer);

/* Appends the definitions that are new, and then the message. */
void message_write(struct message_writer *writer, const struct stored_type *type,
		   const void *object, GString *out);
