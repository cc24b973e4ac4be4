/* SPDX-License-Identifier: MIT */
/*
 * Labels: immutable, reference-counted strings that any thread may hold. Their bytes are raw, as
 * the traced system gave them. NULL is a valid label and means unknown.
 */
#pragma once

#include <glib.h>

/* In older GLib, interning a string races with its last release on another thread. */
#pragma GCC poison g_ref_string_new_intern

static inline char *label_new(const char *text)
{
	return text ? g_ref_string_new(text) : NULL;
}

static inline char *label_ref(char *label)
{
	return label ? g_ref_string_acquire(label) : NULL;
}

static inline void label_unref(char *label)
{
	if (label)
		g_ref_string_release(label);
}

/* Stores a label whose reference the caller hands over. */
static inline void label_take(char **place, char *label)
{
	label_unref(*place);
	*place = label;
}
