/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/command_files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "ingest/perf/mounts.h"

#define PATH_LIMIT 512
#define WORD_LIMIT 32

gboolean command_files_add(GPtrArray *paths, const char *path)
{
	char real[PATH_MAX];

	if (!realpath(path, real))
		return FALSE;
	if (paths->len < PATH_LIMIT &&
	    !g_ptr_array_find_with_equal_func(paths, real, g_str_equal, NULL))
		g_ptr_array_add(paths, g_strdup(real));
	return TRUE;
}

static void add_program(GPtrArray *paths, const char *word, gboolean may_be_script)
{
	g_autofree char *path = g_find_program_in_path(word);
	char start[256];

	if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return;
	command_files_add(paths, path);
	if (!may_be_script || read_text_at(AT_FDCWD, path, start, sizeof(start)) < 2 ||
	    !g_str_has_prefix(start, "#!"))
		return;
	start[strcspn(start, "\n")] = '\0';

	g_auto(GStrv) words = g_strsplit(start + 2, " ", -1);

	for (char **each = words; *each; each++)
		add_program(paths, *each, FALSE);
}

void command_files_add_programs(GPtrArray *paths, char *const *argv)
{
	for (int i = 0; argv && argv[i] && i < WORD_LIMIT; i++)
		add_program(paths, argv[i], TRUE);
}

/* Where the C library is, such as /lib/x86_64-linux-gnu. Its version string lies in it. */
static char *system_folders(void)
{
	Dl_info library;
	struct utsname system;

	/* A static program has loaded none, and tries the places of Debian, Fedora and the rest. */
	if (!getauxval(AT_BASE) && !uname(&system))
		return g_strdup_printf("/lib/%s-linux-gnu:/lib64:/lib:/usr/lib", system.machine);
	return g_path_get_dirname(dladdr(gnu_get_libc_version(), &library) ? library.dli_fname
									   : "/lib/");
}

void command_files_add_libraries(GPtrArray *paths, const char *binary, const char *libraries,
				 const char *folders)
{
	g_autofree char *origin = g_path_get_dirname(binary), *system = system_folders();
	g_autoptr(GString) search = g_string_new(NULL);

	g_string_printf(search, "%s:%s:/usr/local/lib:%s", g_getenv("LD_LIBRARY_PATH") ?: "",
			folders ?: "", system);
	g_string_replace(search, "${ORIGIN}", origin, 0);
	g_string_replace(search, "$ORIGIN", origin, 0);

	g_auto(GStrv) names = g_strsplit(libraries ?: "", ":", -1);
	g_auto(GStrv) places = g_strsplit(search->str, ":", -1);

	for (char **name = names; *name; name++) {
		gboolean done = !**name || (strchr(*name, '/') && command_files_add(paths, *name));

		for (char **folder = places; !done && *folder; folder++) {
			g_autofree char *path = g_build_filename(*folder, *name, NULL);

			done = **folder && command_files_add(paths, path);
		}
	}
}
