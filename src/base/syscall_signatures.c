/* SPDX-License-Identifier: MIT */
#include "base/syscall_signatures.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

static const struct syscall_signature signatures[] = {
#define A(kind) ARGUMENT_##kind
#define SIGNATURE(name, ...) { #name, { __VA_ARGS__ } },
#include "base/syscall_signatures.def"
#undef SIGNATURE
#undef A
};

static int compare_name(const void *name, const void *signature)
{
	return strcmp(name, ((const struct syscall_signature *)signature)->name);
}

const struct syscall_signature *syscall_signature_of(const char *name)
{
	return bsearch(name, signatures, G_N_ELEMENTS(signatures), sizeof(*signatures),
		       compare_name);
}

bool syscall_forks(const char *name)
{
	return g_str_has_prefix(name, "clone") || g_str_has_suffix(name, "fork");
}

enum error_class syscall_error_class(const char *name, int error)
{
	switch (error) {
	case EAGAIN:
		return syscall_forks(name) ? ERROR_EXHAUSTION : ERROR_ORDINARY;
	case EINPROGRESS:
	case EALREADY:
	case EINTR:
	case ETIME:
		return ERROR_ORDINARY;
	case ETIMEDOUT:
		return g_str_has_prefix(name, "futex") || g_str_has_prefix(name, "mq_timed")
			       ? ERROR_ORDINARY
			       : ERROR_FAILURE;
	case ENOMEM:
		/* Programs call these to find out whether an address is mapped, or free. */
		return g_strv_contains(
			       (const char *[]){ "mincore", "msync", "madvise", "mremap", NULL },
			       name)
			       ? ERROR_FAILURE
			       : ERROR_EXHAUSTION;
	case EMFILE:
	case ENFILE:
	case ENOSPC:
	case EDQUOT:
	case EADDRNOTAVAIL:
		return ERROR_EXHAUSTION;
	default:
		return ERROR_FAILURE;
	}
}

struct constant_name errno_name(int error)
{
	struct constant_name name;

	if (strerrorname_np(error))
		g_strlcpy(name.text, strerrorname_np(error), sizeof(name.text));
	else
		g_snprintf(name.text, sizeof(name.text), "errno %d", error);
	return name;
}

struct constant_name signal_name(int number)
{
	struct constant_name name;

	if (sigabbrev_np(number))
		g_snprintf(name.text, sizeof(name.text), "SIG%s", sigabbrev_np(number));
	else
		g_snprintf(name.text, sizeof(name.text), "signal %d", number);
	return name;
}
