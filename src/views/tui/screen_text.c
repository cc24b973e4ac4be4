/* SPDX-License-Identifier: MIT */
#include "views/tui/screen_text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/units.h"
#include "state/public/finding_log.h"

#define NAME_TRIES 100

/* The footer is left out: it has only keys. */
static void append_screen(GString *out)
{
	int room = COLS * CCHARW_MAX;
	wchar_t *line = g_new(wchar_t, room + 1);

	for (int y = 0; y < LINES - 1; y++) {
		size_t start = out->len;

		line[0] = 0;
		mvinnwstr(y, 0, line, room);
		for (const wchar_t *character = line; *character; character++)
			g_string_append_unichar(out, *character);
		while (out->len > start && out->str[out->len - 1] == ' ')
			g_string_truncate(out, out->len - 1);
		g_string_append_c(out, '\n');
	}
	g_free(line);
	while (g_str_has_suffix(out->str, "\n\n"))
		g_string_truncate(out, out->len - 1);
}

static void append_line(GString *out, const char *label, const char *raw)
{
	if (!raw)
		return;
	g_string_append(out, label);
	text_append(out, raw, -1, CHARSET_UTF8);
	g_string_append_c(out, '\n');
}

static void append_findings(GString *out, const struct snapshot *newest)
{
	const struct finding_log *log = newest->finding_log;

	g_string_append(out, log ? "\nFindings, newest first\n" : "\nNo findings.\n");
	for (uint32_t i = 0; log && i < log->count; i++) {
		const struct finding *finding = &log->entries[i]->finding;

		g_string_append_printf(out, "\n%s  %s  for %s%s\n",
				       cell_moment(newest, finding->start_ns).text, finding->kind,
				       units_time(finding->duration_ns).text,
				       finding->ongoing ? ", and going on" : "");
		append_line(out, "  ", finding->text);
		append_line(out, "  Hint: ", finding->hint);
	}
}

/* O_EXCL follows no link. Command lines can hold secrets, so only the owner may read the file. */
static int create_file(char **name)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "tracetop-%Y%m%d-%H%M%S");

	for (int try = 1;; try++) {
		g_free(*name);
		*name = try == 1 ? g_strconcat(stem, ".txt", NULL)
				 : g_strdup_printf("%s-%d.txt", stem, try);

		int fd = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd >= 0 || errno != EEXIST || try == NAME_TRIES)
			return fd;
	}
}

/* Under sudo, the file is for the user who ran it, if this directory is that user's. */
static int give_to_sudo_user(int fd)
{
	const char *sudo_uid = g_getenv("SUDO_UID");
	struct stat directory;

	if (geteuid() || !sudo_uid || stat(".", &directory) ||
	    directory.st_uid != g_ascii_strtoull(sudo_uid, NULL, 10))
		return 0;
	return fchown(fd, directory.st_uid, directory.st_gid) && errno != EPERM ? errno : 0;
}

char *screen_text_save(const struct screen *screen, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *name = NULL;
	struct snapshot *newest = time_cursor_newest(&screen->time_cursor);

	append_screen(text);
	if (newest)
		append_findings(text, newest);
	snapshot_unref(newest);

	int fd = create_file(&name);
	int failure = fd < 0 ? errno : output_write_all(fd, text);

	if (!failure)
		failure = give_to_sudo_user(fd);
	if (fd >= 0 && close(fd) && !failure)
		failure = errno;
	if (!failure)
		return g_steal_pointer(&name);
	if (fd >= 0)
		unlink(name);
	g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "Cannot save %s: %s", name,
		    g_strerror(failure));
	return NULL;
}
