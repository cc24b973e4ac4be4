/* SPDX-License-Identifier: MIT */
/* The input is read as a file of presets and as settings. Each must load, or be a usage error. */
#include <glib/gstdio.h>
#include <stdlib.h>

#include "cli/presets.h"
#include "cli/settings.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *home, *folder, *path;

static void remove_files(void)
{
	g_unlink(path);
	g_rmdir(folder);
	g_rmdir(home);
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	home = g_dir_make_tmp("tracetop-fuzz-XXXXXX", NULL);
	folder = g_build_filename(home, "tracetop", NULL);
	path = g_build_filename(folder, "presets", NULL);
	g_mkdir(folder, 0700);
	g_setenv("XDG_CONFIG_HOME", home, true);
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	return atexit(remove_files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) presets_error = NULL, error = NULL;

	g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
				 0600, NULL);

	g_autoptr(GPtrArray) presets = presets_load(&presets_error);
	struct settings *settings = settings_load(path, &error);

	g_assert(presets ? !presets_error : error_is(presets_error, ERROR_USAGE));
	g_assert(settings ? !error : error_is(error, ERROR_USAGE));
	settings_free(settings);
	return 0;
}
