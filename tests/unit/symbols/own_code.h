/* SPDX-License-Identifier: MIT */
/* Places in the test program itself, and the parser that it starts for them. */
#pragma once

#include <glib.h>
#include <link.h>
#include <stdlib.h>

#include "symbols/symbols.h"

static inline int find_base(struct dl_phdr_info *info, size_t size G_GNUC_UNUSED, void *base)
{
	const ElfW(Phdr) *segment = info->dlpi_phdr;

	while (segment->p_type != PT_LOAD)
		segment++;
	*(uintptr_t *)base = info->dlpi_addr + segment->p_vaddr;
	return 1;
}

static inline struct code_place own_place(uintptr_t address)
{
	uintptr_t base = 0;

	dl_iterate_phdr(find_base, &base);
	return (struct code_place){ .binary = "/proc/self/exe", .offset = address - base };
}

static inline void assert_function(struct symbols *symbols, struct code_place place,
				   const char *expected)
{
	g_autofree char *name = symbols_function(symbols, &place);

	g_assert_cmpstr(name, ==, expected);
}

static inline pid_t only_child(void)
{
	g_autofree char *children = NULL;
	char *rest;

	g_assert_true(g_file_get_contents("/proc/thread-self/children", &children, NULL, NULL));

	pid_t child = (pid_t)strtol(children, &rest, 10);

	g_assert_cmpint(child, >, 0);
	g_assert_cmpstr(rest, ==, " ");
	return child;
}

static inline void assert_child_has(const char *proc_file, const char *pattern)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", only_child(), proc_file);
	g_autofree char *text = NULL;

	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	if (!g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0))
		g_error("%s does not match %s:\n%s", path, pattern, text);
}
