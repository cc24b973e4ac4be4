/* SPDX-License-Identifier: MIT */
/*
 * From Linux 5.19 to 6.3, bpf_probe_read_user() takes vmap_area_lock if the kernel is built with
 * CONFIG_HARDENED_USERCOPY. In an interrupt that can hang the whole machine. Upstream's commit
 * d319f344561d fixed it, and 6.1.38 has the fix.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

/* The arguments are those of struct utsname. */
static inline bool user_copies_can_deadlock(const char *release, const char *version)
{
	/* Debian calls every 6.1 "6.1.0-N", and has the true number in the version. */
	const char *debian = strstr(version, "Debian ");
	const char *number = debian ? debian + strlen("Debian ") : release;

	if (strverscmp(number, "5.19") < 0 || strverscmp(number, "6.4") >= 0)
		return false;
	return strverscmp(number, "6.1.38") < 0 || strverscmp(number, "6.2") >= 0;
}
