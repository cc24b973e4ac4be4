/* SPDX-License-Identifier: MIT */
#include "symbols/binary.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/elf_parser.h"

#define PARSER_LIMIT 16
#define FILE_SIZE_LIMIT (INT64_C(2) << 30)
#define DEBUG_FOLDER "/usr/lib/debug/"
/* A binary has one debug file, and that has one dwz file. */
#define FILE_REQUEST_LIMIT (2 * DEBUG_LOCATION_COUNT)
#define REAP_TIMEOUT_MS 200

struct binary {
	char *path;
	char *build_id; /* the one that the application reported */
	pid_t parser; /* 0 if the file is of no use, or its parser has failed */
	int socket;
	int file_requests;
};

struct binaries {
	GQueue recent; /* the most recently used first */
};

/* ---- Opening files for a parser ---- */

static bool is_ordinary_file(int fd)
{
	struct statfs system;
	struct stat status;

	return !fstat(fd, &status) && !fstatfs(fd, &system) && S_ISREG(status.st_mode) &&
	       status.st_size >= EI_NIDENT && status.st_size <= FILE_SIZE_LIMIT &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

/*
 * Opening a device or a FIFO has side effects, so the type is checked through O_PATH first. The
 * check of the magic number keeps every other kind of file out of a parser's hands.
 */
static int open_elf_file(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	char magic[SELFMAG];
	int fd = -1;

	if (handle < 0)
		return -1;
	if (is_ordinary_file(handle)) {
		g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	close(handle);
	if (fd < 0 || (pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG)))
		return fd;
	close(fd);
	return -1;
}

/* A debug link is a file name beside the binary. A dwz link is a path in the system's folder. */
static int open_linked_file(const struct binary *binary, const char *link)
{
	if (strchr(link, '/'))
		return g_str_has_prefix(link, DEBUG_FOLDER) && !strstr(link, "..")
			       ? open_elf_file(link)
			       : -1;

	g_autofree char *folder = g_path_get_dirname(binary->path);
	g_autofree char *beside = g_build_filename(folder, link, NULL);

	return open_elf_file(beside);
}

/* libdebuginfod is optional, so it is loaded on demand, as libdw itself does. */
static int download_debug_file(const char *build_id)
{
	/* Distributions set DEBUGINFOD_URLS for everyone, so that alone is not the user's wish. */
	if (g_strcmp0(g_getenv("TRACETOP_DEBUGINFOD"), "1") != 0)
		return -1;

	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);

	if (!library)
		return -1;

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;

	if (!client)
		return -1;

	int fd = find(client, build_id, 0, NULL);

	end(client);
	if (fd < 0)
		return -1;

	/* A file that was just downloaded comes open for writing. */
	g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", fd);
	int read_only = open_elf_file(again);

	close(fd);
	return read_only;
}

static int open_debug_file(const struct binary *binary, const struct parser_message *request)
{
	const char *id = request->build_id;

	if (strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
		return -1;
	if (request->location == DEBUG_BY_LINK)
		return open_linked_file(binary, request->name);
	if (request->location == DEBUG_BY_DEBUGINFOD)
		return download_debug_file(id);

	g_autofree char *path = g_strdup_printf(DEBUG_FOLDER ".build-id/%.2s/%s.debug", id, id + 2);

	return open_elf_file(path);
}

/* ---- The parser's process ---- */

/*
 * Executes this program anew. A plain fork would give the parser everything that tracetop has
 * seen, and its mappings of the kernel's rings. Returns an errno value.
 */
static int start_parser(struct binary *binary)
{
	const char *libraries = g_getenv("LD_LIBRARY_PATH");
	g_autofree char *setting =
		libraries ? g_strconcat("LD_LIBRARY_PATH=", libraries, NULL) : NULL;
	char *argv[] = { (char *)elf_parser_name, NULL }, *environment[] = { setting, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int failure = posix_spawn(&binary->parser, "/proc/self/exe", &actions, &attributes, argv,
				  environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	binary->socket = ends[0];
	if (failure) {
		binary->parser = 0;
		close(ends[0]);
	}
	return failure;
}

/* The wait is bounded, since a parser on a dead file system may outlast even SIGKILL. */
static void stop_parser(struct binary *binary)
{
	if (!binary->parser)
		return;
	close(binary->socket);
	kill(binary->parser, SIGKILL);
	for (int ms = 0; ms < REAP_TIMEOUT_MS && !waitpid(binary->parser, NULL, WNOHANG); ms++)
		g_usleep(1000);
	binary->parser = 0;
}

/* Closes `fd`. */
static bool send_file(const struct binary *binary, const struct parser_message *message, int fd)
{
	bool sent = parser_send(binary->socket, message, fd);

	if (fd >= 0)
		close(fd);
	return sent;
}

/* These two return what went wrong with the parser, or NULL. */
static const char *load(struct binary *binary)
{
	struct parser_message message = { .type = PARSER_LOAD };
	int fd = g_path_is_absolute(binary->path) ? open_elf_file(binary->path) : -1;

	if (fd < 0)
		return NULL;
	if (start_parser(binary)) {
		close(fd);
		return "could not be started";
	}
	g_strlcpy(message.build_id, binary->build_id ?: "", sizeof(message.build_id));
	return send_file(binary, &message, fd) ? NULL : "has ended";
}

static const char *query(struct binary *binary, uint64_t offset, struct parser_message *message)
{
	struct pollfd readable = { .fd = binary->socket, .events = POLLIN };
	int64_t left_ns = PARSER_TIMEOUT_SECONDS * NS_PER_S;

	*message = (struct parser_message){ .type = PARSER_DESCRIBE, .offset = offset };
	if (!parser_send(binary->socket, message, -1))
		return "has ended";
	/* Only the waits count towards the timeout, and not a download between them. */
	while (left_ns > 0) {
		uint64_t start_ns = clock_now_ns();
		int ready = poll(&readable, 1, (int)(left_ns / NS_PER_MS) + 1);

		left_ns -= (int64_t)(clock_now_ns() - start_ns);
		if (ready <= 0)
			continue;
		if (!parser_receive(binary->socket, message, NULL))
			return "has ended";
		if (message->type == PARSER_NAMES)
			return NULL;
		if (message->type != PARSER_NEED_FILE ||
		    binary->file_requests++ == FILE_REQUEST_LIMIT)
			return "broke the protocol";
		if (!send_file(binary, &(struct parser_message){ .type = PARSER_FILE },
			       open_debug_file(binary, message)))
			return "has ended";
	}
	return "took over " G_STRINGIFY(PARSER_TIMEOUT_SECONDS) " s";
}

/* ---- The recently used binaries ---- */

static void binary_free(void *data)
{
	struct binary *binary = data;

	stop_parser(binary);
	g_free(binary->path);
	g_free(binary->build_id);
	g_free(binary);
}

static struct binary *find_binary(struct binaries *binaries, const struct code_place *place)
{
	for (GList *link = binaries->recent.head; link; link = link->next) {
		struct binary *binary = link->data;

		if (!strcmp(binary->path, place->binary) &&
		    !g_strcmp0(binary->build_id, place->build_id)) {
			g_queue_unlink(&binaries->recent, link);
			g_queue_push_head_link(&binaries->recent, link);
			return binary;
		}
	}
	return NULL;
}

static struct binary *add_binary(struct binaries *binaries, const struct code_place *place)
{
	struct binary *binary = g_new0(struct binary, 1);

	if (binaries->recent.length == PARSER_LIMIT)
		binary_free(g_queue_pop_tail(&binaries->recent));
	binary->path = g_strdup(place->binary);
	binary->build_id = g_strdup(place->build_id);
	g_queue_push_head(&binaries->recent, binary);
	return binary;
}

struct code_names binaries_describe(struct binaries *binaries, const struct code_place *place)
{
	struct binary *binary = find_binary(binaries, place);
	struct parser_message answer = { 0 };
	const char *failure = NULL;

	if (!binary) {
		binary = add_binary(binaries, place);
		failure = load(binary);
	}
	if (!failure && binary->parser)
		failure = query(binary, place->offset, &answer);
	if (failure) {
		stop_parser(binary);
		return (struct code_names){
			.failure = g_strdup_printf(
				"showing addresses for %s: the process that reads its symbols %s",
				binary->path, failure),
		};
	}
	return (struct code_names){
		.function = *answer.name ? g_strdup(answer.name) : NULL,
		.source_line = *answer.source_line ? g_strdup(answer.source_line) : NULL,
	};
}

struct binaries *binaries_new(void)
{
	return g_new0(struct binaries, 1);
}

void binaries_free(struct binaries *binaries)
{
	g_queue_clear_full(&binaries->recent, binary_free);
	g_free(binaries);
}
