/* SPDX-License-Identifier: MIT */
/*
 * The program's one GError domain, for any thread. A message names the cause and, if there is one,
 * the remedy. Whoever receives an error frees it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TRACETOP_ERROR g_quark_from_static_string("tracetop")

enum error_code {
	ERROR_FAILED,
	ERROR_USAGE, /* a wrong call: exit status 2 */
	ERROR_PRIVILEGE,
	ERROR_UNSUPPORTED, /* this kernel, build or decoder cannot; another way may */
};

/* Sets the error and is false, for "return error_set(...)". */
#define error_set(error, code, ...) (g_set_error(error, TRACETOP_ERROR, code, __VA_ARGS__), false)

static inline bool error_is(const GError *error, enum error_code code)
{
	return g_error_matches(error, TRACETOP_ERROR, (int)code);
}
