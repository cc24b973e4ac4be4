/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_control.h"

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/ust/ust_daemon.h"
#include "ingest/ust/ust_session.h"

#define START_TIMEOUT_S 30
#define STOP_TIMEOUT_NS (10 * NS_PER_S)
#define CHECK_NS NS_PER_S
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define REGISTRATION_US 300000 /* for running programs to find a new daemon */

struct ust_job {
	enum ust_command command;
	char pattern[];
};

struct ust_control {
	struct worker worker;
	char **patterns;
	uint64_t ring_bytes;

	/* The worker's own. */
	GPtrArray *chosen; /* the patterns of UST_ENABLE */
	struct ust_session *session;
	struct ust_session *previous;
	bool wants_session;
	bool used_daemon;
	uint64_t next_try_ns;
	uint64_t pause_ns;
};

static void post(struct ust_control *control, struct ust_result result)
{
	worker_reply(&control->worker, g_memdup2(&result, sizeof(result)), WORKER_UNLIMITED);
}

static void post_error(struct ust_control *control, const char *message)
{
	post(control, (struct ust_result){ .error = g_strdup(message) });
}

static bool is_capturing(const struct ust_control *control)
{
	return control->session && control->session->ring_bytes;
}

static void enable_chosen(struct ust_control *control, struct ust_session *session, guint first)
{
	for (guint i = first; i < control->chosen->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!ust_session_enable(session, control->chosen->pdata[i], NULL, &error))
			post_error(control, error->message);
	}
}

static bool configure_and_start(struct ust_control *control, struct ust_session *session,
				GError **error)
{
	if (!ust_session_add_channel(session, control->ring_bytes, error))
		return false;
	for (char **pattern = control->patterns; pattern && *pattern; pattern++)
		if (**pattern != '!' &&
		    !ust_session_enable(session, *pattern, control->patterns, error))
			return false;
	enable_chosen(control, session, 0);
	return ust_session_start(session, error);
}

/* A program that breaks each session at once gets ever fewer new ones. */
static void back_off(struct ust_control *control, uint64_t now_ns)
{
	if (now_ns > control->next_try_ns + LONGEST_PAUSE_NS)
		control->pause_ns = 0;
	control->next_try_ns = now_ns + control->pause_ns;
	control->pause_ns = MIN(2 * control->pause_ns + CHECK_NS / 4, LONGEST_PAUSE_NS);
}

static void renew(struct ust_control *control)
{
	g_autoptr(GError) error = NULL;
	struct ust_session *session;

	back_off(control, clock_now_ns());
	control->used_daemon = true;
	session = ust_session_new(&error);
	if (!session || !configure_and_start(control, session, &error)) {
		g_clear_pointer(&session, ust_session_free);
		post_error(control, error->message);
		return;
	}
	g_clear_pointer(&control->previous, ust_session_free);
	control->previous = control->session;
	control->session = session;
	control->wants_session = false;
	post(control, (struct ust_result){ .folder = g_strdup(session->folder),
					   .ring_bytes = session->ring_bytes });
}

/* Even an empty session keeps another tracetop from stopping the daemon. */
static char **find_tracepoints(struct ust_control *control, GError **error)
{
	if (!is_capturing(control) && !(control->session && ust_session_alive(control->session))) {
		g_clear_pointer(&control->session, ust_session_free);
		control->used_daemon = true;
		if (!(control->session = ust_session_new(error)))
			return NULL;
		if (control->session->new_daemon)
			g_usleep(REGISTRATION_US);
	}
	return ust_daemon_tracepoints(error);
}

static void list(struct ust_control *control)
{
	g_autoptr(GError) error = NULL;
	char **names = find_tracepoints(control, &error);

	if (error)
		post_error(control, error->message);
	post(control, (struct ust_result){ .tracepoints = names ? names : g_new0(char *, 1) });
}

static void run_job(struct ust_control *control, const struct ust_job *job)
{
	switch (job->command) {
	case UST_ENABLE:
		g_ptr_array_add(control->chosen, g_strdup(job->pattern));
		if (is_capturing(control))
			enable_chosen(control, control->session, control->chosen->len - 1);
		else
			control->wants_session = true;
		break;
	case UST_LIST:
		list(control);
		break;
	case UST_RENEW:
		control->wants_session = true;
		break;
	case UST_DESTROY_PREVIOUS:
		g_clear_pointer(&control->previous, ust_session_free);
		break;
	}
}

static void check_session(struct ust_control *control)
{
	if (control->wants_session || !is_capturing(control) || ust_session_alive(control->session))
		return;
	post_error(
		control,
		"the LTTng tracing session was ended from outside; UST events are missing until a new one takes over");
	control->wants_session = true;
}

static uint64_t next_deadline_ns(const struct ust_control *control)
{
	if (control->wants_session)
		return control->next_try_ns;
	return is_capturing(control) ? clock_now_ns() + CHECK_NS : WORKER_UNLIMITED;
}

static void *run(void *context)
{
	struct ust_control *control = context;

	if (ust_session_remove_stale() && !control->patterns)
		ust_daemon_release();
	if (control->patterns)
		renew(control);
	for (;;) {
		g_autofree struct ust_job *job =
			worker_take_job(&control->worker, next_deadline_ns(control));

		if (worker_is_stopping(&control->worker))
			break;
		if (job)
			run_job(control, job);
		else
			check_session(control);
		if (control->wants_session && clock_now_ns() >= control->next_try_ns)
			renew(control);
	}
	g_clear_pointer(&control->previous, ust_session_free);
	g_clear_pointer(&control->session, ust_session_free);
	if (control->used_daemon)
		ust_daemon_release();
	return NULL;
}

void ust_control_send(struct ust_control *control, enum ust_command command, const char *pattern)
{
	size_t size = pattern ? strlen(pattern) + 1 : 0;
	struct ust_job *job = g_malloc(sizeof(*job) + size);

	job->command = command;
	if (pattern)
		memcpy(job->pattern, pattern, size);
	worker_send(&control->worker, job, WORKER_UNLIMITED);
}

struct ust_result *ust_control_take_result(struct ust_control *control)
{
	return worker_take_result(&control->worker);
}

void ust_result_free(struct ust_result *result)
{
	g_free(result->folder);
	g_free(result->error);
	g_strfreev(result->tracepoints);
	g_free(result);
}

/* Leaves the first result in the queue, for the source's first poll. */
static bool await_session(struct ust_control *control, GError **error)
{
	uint64_t deadline_ns = clock_now_ns() + START_TIMEOUT_S * NS_PER_S;
	struct worker *worker = &control->worker;
	const struct ust_result *first;

	pthread_mutex_lock(&worker->lock);
	while (!(first = g_queue_peek_head(&worker->results)) && worker_wait(worker, deadline_ns))
		continue;
	pthread_mutex_unlock(&worker->lock);
	if (!first)
		return error_set(error, ERROR_FAILED,
				 "lttng-sessiond has not answered for %d s; is it stopped?",
				 START_TIMEOUT_S);
	return first->folder || error_set(error, ERROR_FAILED, "%s", first->error);
}

static void release(struct ust_control *control)
{
	g_queue_clear_full(&control->worker.jobs, g_free);
	g_queue_clear_full(&control->worker.results, (GDestroyNotify)ust_result_free);
	g_strfreev(control->patterns);
	g_ptr_array_unref(control->chosen);
	g_free(control);
}

struct ust_control *ust_control_new(char **patterns, uint64_t ring_bytes, GError **error)
{
	struct ust_control *control = g_new0(struct ust_control, 1);

	control->patterns = g_strdupv(patterns);
	control->ring_bytes = ring_bytes;
	control->chosen = g_ptr_array_new_with_free_func(g_free);
	if (!worker_start(&control->worker, "lttng-control", run, control, error))
		release(control);
	else if (patterns && !await_session(control, error))
		ust_control_free(control);
	else
		return control;
	return NULL;
}

void ust_control_stop(struct ust_control *control)
{
	worker_stop(&control->worker);
}

bool ust_control_free(struct ust_control *control)
{
	worker_stop(&control->worker);
	if (!worker_join(&control->worker, STOP_TIMEOUT_NS))
		return false;
	release(control);
	return true;
}
