/* SPDX-License-Identifier: MIT */
#include "cli/out_of_memory.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"
#include "views/views.h"

#define LIMITED_STACK_BYTES (2 << 20)

/* Written once, in advance: a handler can neither allocate nor be given a context. */
static char message[256];

static void exit_if_out_of_memory(bool out_of_memory)
{
	if (!out_of_memory)
		return;
	screen_abort();
	(void)!write(STDERR_FILENO, message, strlen(message));
	_exit(EXIT_FAILURE);
}

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
	exit_if_out_of_memory(strstr(text, "failed to allocate"));
	g_log_default_handler(domain, level, text, data);
}

/* GLib aborts if it cannot allocate the text of its own error, and so does its slice allocator. */
static void on_abort(int number G_GNUC_UNUSED)
{
	exit_if_out_of_memory(errno == ENOMEM);
}

static bool is_limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

void out_of_memory_prepare(void)
{
	pthread_attr_t attributes;

	snprintf(message, sizeof(message),
		 "tracetop: %s; raise the limit, or lower --buffer-size or --history-size\n",
		 limits_strerror(ENOMEM));
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
			  on_glib_error, NULL);
	if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
		return;
	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_abort }, NULL);
	/* By default each thread reserves 8 MiB for its stack and 64 MiB for its malloc arena. */
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, LIMITED_STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}
