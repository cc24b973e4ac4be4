/* SPDX-License-Identifier: MIT */
#include "symbols/debug_downloads.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "symbols/process_files.h"

#define BUILD_ID_LIMIT 4096
#define JOIN_TIMEOUT_NS (200 * NS_PER_MS)

/* The worker has it from worker_send() until it comes back as a result. */
struct download {
	char *build_id;
	char *path; /* in libdebuginfod's cache; NULL if no server has the file */
	bool finished;
};

struct debug_downloads {
	void *(*begin)(void);
	int (*find)(void *client, const char *build_id, int length, char **path);
	void (*end)(void *client);

	struct worker worker;
	GHashTable *by_build_id;
	uint64_t patience_ns;
	unsigned int unfinished;
	bool came_late;
};

static void *run_worker(void *context)
{
	struct debug_downloads *downloads = context;
	void *client = downloads->begin();
	struct download *download;

	while (!worker_is_stopping(&downloads->worker) &&
	       (download = worker_take_job(&downloads->worker, WORKER_UNLIMITED))) {
		int fd = client ? downloads->find(client, download->build_id, 0, &download->path)
				: -1;

		if (fd >= 0)
			close(fd);
		worker_reply(&downloads->worker, download, WORKER_UNLIMITED);
	}
	if (client)
		downloads->end(client);
	return NULL;
}

static void download_free(void *data)
{
	struct download *download = data;

	g_free(download->build_id);
	free(download->path);
	g_free(download);
}

/* Distributions set DEBUGINFOD_URLS for everyone, so that alone is not the user's wish. */
bool debug_downloads_wanted(bool option)
{
	return option || !g_strcmp0(g_getenv("TRACETOP_DEBUGINFOD"), "1");
}

struct debug_downloads *debug_downloads_new(uint64_t patience_ns)
{
	/* libdebuginfod is optional, so it is loaded on demand, as libdw itself does. */
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);

	if (!library)
		return NULL;

	struct debug_downloads *downloads = g_new0(struct debug_downloads, 1);

	downloads->begin = dlsym(library, "debuginfod_begin");
	downloads->find = dlsym(library, "debuginfod_find_debuginfo");
	downloads->end = dlsym(library, "debuginfod_end");
	downloads->patience_ns = patience_ns;
	if (!downloads->begin || !downloads->find || !downloads->end ||
	    !worker_start(&downloads->worker, "debuginfod", run_worker, downloads, NULL)) {
		g_free(downloads);
		return NULL;
	}
	downloads->by_build_id =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, download_free);
	return downloads;
}

void debug_downloads_free(struct debug_downloads *downloads)
{
	if (!downloads)
		return;
	worker_stop(&downloads->worker);
	if (!worker_join(&downloads->worker, JOIN_TIMEOUT_NS))
		return;
	g_queue_clear(&downloads->worker.jobs);
	g_queue_clear(&downloads->worker.results);
	g_hash_table_unref(downloads->by_build_id);
	g_free(downloads);
}

static void finish(struct debug_downloads *downloads, struct download *download)
{
	download->finished = true;
	downloads->unfinished--;
}

static struct download *start(struct debug_downloads *downloads, const char *build_id)
{
	struct download *download = g_new0(struct download, 1);
	uint64_t now_ns = clock_now_ns();

	download->build_id = g_strdup(build_id);
	g_hash_table_insert(downloads->by_build_id, download->build_id, download);
	worker_send(&downloads->worker, download, WORKER_UNLIMITED);
	/* Behind another download, the wait would probably be in vain. */
	if (++downloads->unfinished == 1 &&
	    worker_await_result(&downloads->worker,
				now_ns + MIN(downloads->patience_ns, WORKER_UNLIMITED - now_ns)))
		finish(downloads, download);
	return download;
}

int debug_downloads_open(struct debug_downloads *downloads, const char *build_id)
{
	const struct download *download = g_hash_table_lookup(downloads->by_build_id, build_id);

	if (!download && g_hash_table_size(downloads->by_build_id) < BUILD_ID_LIMIT)
		download = start(downloads, build_id);
	if (!download || !download->finished || !download->path)
		return -1;
	return process_files_open_elf(download->path);
}

bool debug_downloads_came_late(struct debug_downloads *downloads)
{
	struct download *download;

	while ((download = worker_take_result(&downloads->worker))) {
		finish(downloads, download);
		downloads->came_late |= download->path != NULL;
	}
	if (!downloads->came_late || downloads->unfinished)
		return false;
	downloads->came_late = false;
	return true;
}
