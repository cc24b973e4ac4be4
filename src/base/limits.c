/* SPDX-License-Identifier: MIT */
#include "base/limits.h"

#include <errno.h>
#include <glib.h>
#include <sys/resource.h>

bool limits_is_cause(int errnum)
{
	return errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM;
}

const char *limits_strerror(int errnum)
{
	static const struct {
		int errnum;
		int resource;
		char option;
		unsigned int unit;
	} limits[] = {
		{ EMFILE, RLIMIT_NOFILE, 'n', 1 },  { ENOMEM, RLIMIT_AS, 'v', 1024 },
		{ ENOMEM, RLIMIT_DATA, 'd', 1024 }, { EAGAIN, RLIMIT_AS, 'v', 1024 },
		{ EAGAIN, RLIMIT_DATA, 'd', 1024 }, { EAGAIN, RLIMIT_NPROC, 'u', 1 },
		{ EFBIG, RLIMIT_FSIZE, 'f', 1024 },
	};
	g_autoptr(GString) text = g_string_new(g_strerror(errnum));
	const char *before = " (";

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		struct rlimit limit;

		if (limits[i].errnum != errnum || getrlimit(limits[i].resource, &limit) ||
		    limit.rlim_cur == RLIM_INFINITY)
			continue;
		g_string_append_printf(text, "%sulimit -%c is %" G_GUINT64_FORMAT, before,
				       limits[i].option, (guint64)limit.rlim_cur / limits[i].unit);
		before = ", ";
	}
	if (*before == ',')
		g_string_append_c(text, ')');
	return g_intern_string(text->str);
}
