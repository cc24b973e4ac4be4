/* SPDX-License-Identifier: MIT */
#include "views/tables/cgroup_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define POD_ID_LENGTH 32

static const char *find_container_id(const char *part)
{
	while (*part) {
		size_t length = strspn(part, HEX);

		if (length == CONTAINER_ID_LENGTH)
			return part;
		part += MAX(length, 1);
	}
	return NULL;
}

static const char *find_pod_id(const char *part)
{
	for (; (part = strstr(part, "pod")); part++)
		if (strspn(part + 3, HEX "-_") >= POD_ID_LENGTH)
			return part + 3;
	return NULL;
}

static const char *runtime_of(const char *part, const char *parent)
{
	static const struct {
		const char *mark;
		const char *name;
	} runtimes[] = {
		{ "conmon", "conmon" },
		{ "docker", "docker" },
		{ "moby", "docker" },
		{ "libpod", "podman" },
		{ "crio", "crio" },
		{ "nerdctl", "containerd" },
		{ "containerd", "containerd" },
		{ "default", "containerd" },
		{ "k8s.io", "containerd" },
	};

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(runtimes); i++) {
		size_t which = i % G_N_ELEMENTS(runtimes);

		if (strstr(i == which ? part : parent, runtimes[which].mark))
			return runtimes[which].name;
	}
	return "container";
}

/* systemd writes a dash inside a name as \x2d. */
static void append_unit(GString *name, const char *unit, size_t length)
{
	for (const char *end = unit + length; unit < end;) {
		bool dash = end - unit >= 4 && g_str_has_prefix(unit, "\\x2d");

		g_string_append_c(name, dash ? '-' : *unit);
		unit += dash ? 4 : 1;
	}
}

static bool is_unit(const char *part)
{
	static const char *const suffixes[] = { ".service", ".scope", ".slice",
						".socket",  ".mount", ".swap" };

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (g_str_has_suffix(part, suffixes[i]))
			return true;
	return false;
}

/* Names the container or machine that this part of a path stands for, if it does. */
static bool name_container(GString *name, const char *part, const char *parent, const char *pod)
{
	const char *id = find_container_id(part);

	if (id && pod) {
		g_string_printf(name, "pod:%.8s/%.12s", pod, id);
	} else if (id) {
		g_string_printf(name, "%s:%.12s", runtime_of(part, parent), id);
	} else if (g_str_has_prefix(part, "lxc.payload.")) {
		g_string_printf(name, "lxc:%s", part + strlen("lxc.payload."));
	} else if (g_str_has_prefix(part, "machine-") && g_str_has_suffix(part, ".scope")) {
		g_string_assign(name, "machine:");
		append_unit(name, part + strlen("machine-"),
			    strlen(part) - strlen("machine-.scope"));
	} else {
		return false;
	}
	return true;
}

char *cgroup_short_name(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	GString *name = g_string_new(NULL);
	const char *pod = NULL;
	size_t kept = 0; /* the container's name stays in front of the units inside it */

	for (char **part = parts; *part; part++) {
		const char *own_pod = strstr(path, "kubepods") ? find_pod_id(*part) : NULL;

		pod = own_pod ? own_pod : pod;
		if (!**part || (kept && !strcmp(*part, "container")))
			continue;
		if (name_container(name, *part, part == parts ? "" : part[-1], pod)) {
			kept = name->len;
		} else if (own_pod) {
			g_string_printf(name, "pod:%.8s", pod);
		} else {
			if (is_unit(*part))
				g_string_truncate(name, kept);
			if (name->len || !is_unit(*part))
				g_string_append_c(name, '/');
			append_unit(name, *part, strlen(*part));
		}
	}
	if (!name->len)
		g_string_assign(name, path);
	return g_string_free(name, false);
}
