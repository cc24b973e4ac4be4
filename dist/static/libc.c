/* SPDX-License-Identifier: MIT */
/*
 * Keeps the static program from loading the machine's shared objects. They would bring in the
 * machine's own glibc, which need not be the version that is linked in, and the two can crash.
 */
#include <langinfo.h>
#include <locale.h>
#include <nss.h>
#include <stddef.h>
#include <string.h>

/* The linker's --wrap sends every call of these functions here, those of the libraries too. */
void *wrapped_dlopen(const char *file, int mode) __asm__("__wrap_dlopen");
char *wrapped_setlocale(int category, const char *locale) __asm__("__wrap_setlocale");
char *real_setlocale(int category, const char *locale) __asm__("__real_setlocale");

void *wrapped_dlopen(const char *file __attribute__((unused)), int mode __attribute__((unused)))
{
	return NULL;
}

/* glibc has converters for ASCII and UTF-8 built in, and loads a module for any other encoding. */
char *wrapped_setlocale(int category, const char *locale)
{
	char *name = real_setlocale(category, locale);

	if (name && locale && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		return real_setlocale(category, "C");
	return name;
}

/* Likewise, the reader of /etc/passwd is built in, and nsswitch.conf may name modules. */
__attribute__((constructor)) static void take_users_from_files(void)
{
	__nss_configure_lookup("passwd", "files");
}
