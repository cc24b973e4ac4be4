/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_control.h"

#include "base/clock.h"
#include "ingest/ust/ust_daemon.h"
#include "ingest/ust/ust_session.h"
#include "base/worker.h"

#define START_TIMEOUT_S 30
#define STOP_TIMEOUT_NS (10 * NS_PER_S)
#define CHECK_NS NS_PER_S
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define REGISTRATION_US 300000 /* for running programs to find a new daemon */

enum order {
	ORDER_ENABLE = 1 << 0,
	ORDER_LIST = 1 << 1,
	ORDER_RENEW = 1 << 2,
	ORDER_RETIRE = 1 << 3,
};

struct ust_control {
	struct worker worker;
	char **patterns;
	uint64_t ring_bytes;

	/* Under the lock. */
	uint32_t orders;
	GPtrArray *incoming; /* patterns to enable */
	struct ust_news news;

	/* The thread's own. */
	GPtrArray *chosen;
	guint enabled; /* how many of them the session has */
	struct ust_session *session;
	struct ust_session *predecessor;
	bool wants_session;
	bool used_daemon;
	uint64_t next_try_ns;
	uint64_t pause_ns;
};

static void post(struct ust_control *control, struct ust_news news)
{
	struct ust_news *box = &control->news;

	pthread_mutex_lock(&control->worker.lock);
	if (news.folder) {
		g_free(box->folder);
		box->folder = news.folder;
		box->ring_bytes = news.ring_bytes;
	}
	if (news.tracepoints) {
		g_strfreev(box->tracepoints);
		box->tracepoints = news.tracepoints;
	}
	if (news.trouble) {
		g_free(box->trouble);
		box->trouble = news.trouble;
	}
	pthread_cond_broadcast(&control->worker.changed);
	pthread_mutex_unlock(&control->worker.lock);
}

static void post_error(struct ust_control *control, const GError *error)
{
	post(control, (struct ust_news){ .trouble = g_strdup(error->message) });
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
			post_error(control, error);
	}
	control->enabled = control->chosen->len;
}

static bool arm(struct ust_control *control, struct ust_session *session, GError **error)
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
static void pace(struct ust_control *control, uint64_t now_ns)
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

	pace(control, clock_now_ns());
	control->used_daemon = true;
	session = ust_session_new(&error);
	if (!session || !arm(control, session, &error)) {
		g_clear_pointer(&session, ust_session_free);
		post_error(control, error);
		return;
	}
	g_clear_pointer(&control->predecessor, ust_session_free);
	control->predecessor = control->session;
	control->session = session;
	control->wants_session = false;
	post(control, (struct ust_news){ .folder = g_strdup(session->folder),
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
		post_error(control, error);
	post(control, (struct ust_news){ .tracepoints = names ? names : g_new0(char *, 1) });
}

static void obey(struct ust_control *control, uint32_t orders)
{
	if (orders & ORDER_RETIRE)
		g_clear_pointer(&control->predecessor, ust_session_free);
	if (orders & ORDER_ENABLE && is_capturing(control))
		enable_chosen(control, control->session, control->enabled);
	if (orders & ORDER_RENEW || (orders & ORDER_ENABLE && !is_capturing(control)))
		control->wants_session = true;
	if (!orders && !control->wants_session && is_capturing(control) &&
	    !ust_session_alive(control->session)) {
		post(control,
		     (struct ust_news){
			     .trouble = g_strdup(
				     "the LTTng tracing session was ended from outside; UST events are missing until a new one takes over") });
		control->wants_session = true;
	}
	if (control->wants_session && clock_now_ns() >= control->next_try_ns)
		renew(control);
	if (orders & ORDER_LIST)
		list(control);
}

/* False when it is time to stop. With nothing to capture it sleeps for good. */
static bool await_orders(struct ust_control *control, uint32_t *orders)
{
	struct worker *worker = &control->worker;
	uint64_t deadline_ns =
		control->wants_session ? control->next_try_ns : clock_now_ns() + CHECK_NS;
	bool stopping;

	pthread_mutex_lock(&worker->lock);
	while (!control->orders && !worker->stopping) {
		if (!control->wants_session && !is_capturing(control))
			pthread_cond_wait(&worker->changed, &worker->lock);
		else if (!worker_wait(worker, deadline_ns))
			break;
	}
	*orders = control->orders;
	control->orders = 0;
	g_ptr_array_extend_and_steal(control->chosen, control->incoming);
	control->incoming = g_ptr_array_new_with_free_func(g_free);
	stopping = worker->stopping;
	pthread_mutex_unlock(&worker->lock);
	return !stopping;
}

static void *run(void *context)
{
	struct ust_control *control = context;
	uint32_t orders;

	if (ust_session_sweep() && !control->patterns)
		ust_daemon_release();
	if (control->patterns)
		renew(control);
	while (await_orders(control, &orders))
		obey(control, orders);
	g_clear_pointer(&control->predecessor, ust_session_free);
	g_clear_pointer(&control->session, ust_session_free);
	if (control->used_daemon)
		ust_daemon_release();
	return NULL;
}

static void order(struct ust_control *control, enum order what, const char *pattern)
{
	pthread_mutex_lock(&control->worker.lock);
	control->orders |= what;
	if (pattern)
		g_ptr_array_add(control->incoming, g_strdup(pattern));
	pthread_cond_broadcast(&control->worker.changed);
	pthread_mutex_unlock(&control->worker.lock);
}

void ust_control_enable(struct ust_control *control, const char *pattern)
{
	order(control, ORDER_ENABLE, pattern);
}

void ust_control_list(struct ust_control *control)
{
	order(control, ORDER_LIST, NULL);
}

void ust_control_renew(struct ust_control *control)
{
	order(control, ORDER_RENEW, NULL);
}

void ust_control_taken_over(struct ust_control *control)
{
	order(control, ORDER_RETIRE, NULL);
}

struct ust_news ust_control_news(struct ust_control *control)
{
	struct ust_news news;

	pthread_mutex_lock(&control->worker.lock);
	news = control->news;
	control->news = (struct ust_news){ 0 };
	pthread_mutex_unlock(&control->worker.lock);
	return news;
}

static bool await_session(struct ust_control *control, GError **error)
{
	uint64_t deadline_ns = clock_now_ns() + START_TIMEOUT_S * NS_PER_S;
	struct ust_news *news = &control->news;
	bool armed;

	pthread_mutex_lock(&control->worker.lock);
	while (!news->folder && !news->trouble && worker_wait(&control->worker, deadline_ns))
		;
	armed = news->folder;
	if (!armed && news->trouble)
		g_set_error_literal(error, TRACETOP_ERROR, ERROR_FAILED, news->trouble);
	else if (!armed)
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED,
			    "lttng-sessiond has not answered for %d s; is it stopped?",
			    START_TIMEOUT_S);
	pthread_mutex_unlock(&control->worker.lock);
	return armed;
}

static void release(struct ust_control *control)
{
	g_free(control->news.folder);
	g_free(control->news.trouble);
	g_strfreev(control->news.tracepoints);
	g_strfreev(control->patterns);
	g_ptr_array_unref(control->incoming);
	g_ptr_array_unref(control->chosen);
	g_free(control);
}

struct ust_control *ust_control_new(char **patterns, uint64_t ring_bytes, GError **error)
{
	struct ust_control *control = g_new0(struct ust_control, 1);

	control->patterns = g_strdupv(patterns);
	control->ring_bytes = ring_bytes;
	control->incoming = g_ptr_array_new_with_free_func(g_free);
	control->chosen = g_ptr_array_new_with_free_func(g_free);
	if (!worker_start(&control->worker, "lttng-control", run, control, error))
		release(control);
	else if (patterns && !await_session(control, error))
		ust_control_free(control);
	else
		return control;
	return NULL;
}

bool ust_control_free(struct ust_control *control)
{
	worker_stop(&control->worker);
	if (!worker_join(&control->worker, STOP_TIMEOUT_NS))
		return false;
	release(control);
	return true;
}
