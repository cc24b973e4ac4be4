/* SPDX-License-Identifier: MIT */
#include "ingest/counters/counter_sampler.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/worker.h"

#define PAGE_LIMIT 8192
#define COST_LIMIT (4 << 20) /* cells read for one interval, which takes some tens of ms */
/* For each user and interval: counters of processes that ended before any sample had them. */
#define SHORT_LIVED_LIMIT 32768
#define RETIRED_COUNT 1024
#define REAP_EVERY 64 /* new pages, at least */
#define RECOUNT_EVERY 64 /* pages in the table */
#define JOB_LIMIT 64 /* each holds a descriptor */
#define BATCH_READINGS 256
#define BATCH_LIMIT 64

struct counter_user {
	GQueue pages; /* of struct watched_page, oldest first */
	uint64_t cost; /* of those of its pages that have been ranked for this pass */
	uint32_t short_lived; /* readings in this interval */
};

struct watched_page {
	GList link; /* in its user's `pages` */
	struct counter_user *user;
	struct found_page *found;
	struct counter_reader reader;
	uint64_t cost;
	uint64_t rank;
	bool ended;
	bool warned;
};

/* A job is a struct found_page, or the sampler's own address to ask for a sample. */
struct counter_sampler {
	struct worker worker;
	atomic_bool has_had_pages;

	/* The worker's own. */
	GHashTable *pages; /* struct watched_page, by inode */
	GHashTable *users; /* struct counter_user, by uid */
	uint32_t page_limit;
	uint32_t unreaped;
	uint64_t retired[RETIRED_COUNT]; /* inodes that are not to be added again */
	uint32_t retired_count;
	uint32_t notice_count;
	struct counter_batch *batch;
	uint64_t last_id;
	uint64_t opened_ns;
	uint64_t sampled_ns; /* when the last sample began */
};

static struct counter_batch *batch_new(void)
{
	struct counter_batch *batch = g_new0(struct counter_batch, 1);

	batch->readings = g_array_new(false, false, sizeof(struct counter_reading));
	return batch;
}

void counter_batch_free(struct counter_batch *batch)
{
	for (int i = 0; i < COUNTER_NOTICES; i++)
		g_free(batch->notices[i]);
	g_array_unref(batch->readings);
	g_free(batch);
}

static void send_batch(struct counter_sampler *sampler)
{
	worker_reply(&sampler->worker, sampler->batch, BATCH_LIMIT);
	sampler->batch = batch_new();
}

/* Takes ownership of `text`. */
static void add_notice(struct counter_sampler *sampler, char *text)
{
	char **notice = &sampler->batch->notices[sampler->notice_count++ % COUNTER_NOTICES];

	g_free(*notice);
	*notice = text;
}

static void retire(struct counter_sampler *sampler, struct found_page *found, const GError *error)
{
	if (error) {
		sampler->batch->missed += MAX(found->counter_count, 1);
		add_notice(sampler, g_strdup_printf("dropped the counters of %s (%d): %s",
						    found->comm[0] ? found->comm : "a process",
						    found->pid, error->message));
	}
	if (!found->unsealed)
		sampler->retired[sampler->retired_count++ % RETIRED_COUNT] = found->inode;
	found_page_free(found);
}

static void drop(struct counter_sampler *sampler, struct watched_page *watched, const GError *error)
{
	counter_reader_finish(&watched->reader, sampler->batch->readings);
	g_hash_table_remove(sampler->pages, GSIZE_TO_POINTER(watched->found->inode));
	g_queue_unlink(&watched->user->pages, &watched->link);
	retire(sampler, watched->found, error);
	g_free(watched);
}

static void read_page(struct counter_sampler *sampler, struct watched_page *watched,
		      uint64_t *spent)
{
	struct counter_reader *reader = &watched->reader;
	struct found_page *found = watched->found;
	g_autoptr(GError) error = NULL;

	found->counter_count = reader->slot_end - 1;
	if (!watched->ended)
		found_page_update_comm(found);
	else if (!reader->states)
		watched->user->short_lived += found->counter_count;
	memcpy(reader->comm, found->comm, COMM_SIZE);
	if (watched->ended && !reader->states && watched->user->short_lived > SHORT_LIVED_LIMIT)
		g_set_error(&error, TRACETOP_ERROR, ERROR_FAILED,
			    "over %d counters of user %u came and went in one interval",
			    SHORT_LIVED_LIMIT, found->uid);
	else if ((*spent += watched->cost) > COST_LIMIT)
		g_set_error(&error, TRACETOP_ERROR, ERROR_FAILED,
			    "this machine has more counters than can be read each interval");
	else
		counter_reader_read(reader, watched->ended, &sampler->last_id,
				    sampler->batch->readings, &error);
	if (!error && reader->missed && !watched->warned) {
		watched->warned = true;
		add_notice(sampler,
			   g_strdup_printf(
				   "%s (%d) has more than %d counters%s; the rest are not shown",
				   found->comm, found->pid, COUNTER_SLOTS - 1,
				   reader->refused ? "" : " come and go in one interval"));
	}
	sampler->batch->missed += error ? 0 : reader->missed;
	reader->missed = 0;
	if (error || watched->ended)
		drop(sampler, watched, error);
	if (sampler->batch->readings->len >= BATCH_READINGS)
		send_batch(sampler);
}

static int by_rank(const void *a, const void *b)
{
	const struct watched_page *left = a, *right = b;

	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return (left->found->inode > right->found->inode) -
	       (left->found->inode < right->found->inode);
}

/*
 * Ranks each page by its cost plus that of its user's cheaper pages. Read in that order, neither a
 * huge page nor a user with many can delay or crowd out the others.
 */
static GList *sort_fairly(GList *pages)
{
	for (GList *link = pages; link; link = link->next) {
		struct watched_page *watched = link->data;

		watched->rank = watched->cost;
		watched->user->cost = 0;
	}
	pages = g_list_sort(pages, by_rank);
	for (GList *link = pages; link; link = link->next) {
		struct watched_page *watched = link->data;

		watched->rank = watched->user->cost += watched->cost;
	}
	return g_list_sort(pages, by_rank);
}

static void read_pages(struct counter_sampler *sampler, bool only_ended)
{
	g_autoptr(GList) all = g_hash_table_get_values(sampler->pages);
	g_autoptr(GList) due = NULL;
	uint64_t spent = 0;

	for (GList *link = all; link; link = link->next) {
		struct watched_page *watched = link->data;
		g_autoptr(GError) error = NULL;

		/* Asked before the read, so that a value reported as the last one really is. */
		watched->ended = found_page_ended(watched->found);
		if (only_ended && !watched->ended)
			continue;
		if (counter_reader_check(&watched->reader, &watched->cost, &error))
			due = g_list_prepend(due, watched);
		else
			drop(sampler, watched, error);
	}
	due = sort_fairly(due);
	for (GList *link = due; link; link = link->next)
		read_page(sampler, link->data, &spent);
	sampler->unreaped = 0;
}

static bool is_known(const struct counter_sampler *sampler, ino_t inode)
{
	for (uint32_t i = 0; i < MIN(sampler->retired_count, RETIRED_COUNT); i++)
		if (sampler->retired[i] == inode)
			return true;
	return g_hash_table_contains(sampler->pages, GSIZE_TO_POINTER(inode));
}

static struct counter_user *get_user(struct counter_sampler *sampler, uid_t uid)
{
	struct counter_user *user = g_hash_table_lookup(sampler->users, GUINT_TO_POINTER(uid));

	if (!user) {
		user = g_new0(struct counter_user, 1);
		g_hash_table_insert(sampler->users, GUINT_TO_POINTER(uid), user);
	}
	return user;
}

/*
 * Every slot is taken, so a user's quota is now an equal share: the user with the most pages gives
 * up its newest one. If that user is the newcomer's, or has only one more, `found` gets an error.
 */
static void make_room(struct counter_sampler *sampler, struct counter_user *user,
		      struct found_page *found)
{
	struct counter_user *largest = user;
	g_autoptr(GError) error = NULL;
	GHashTableIter users;
	void *other;

	g_hash_table_iter_init(&users, sampler->users);
	while (g_hash_table_iter_next(&users, NULL, &other))
		if (((struct counter_user *)other)->pages.length > largest->pages.length)
			largest = other;
	g_set_error(&error, TRACETOP_ERROR, ERROR_FAILED,
		    "%u other processes have counters, and its user has a full share of them%s",
		    sampler->page_limit,
		    sampler->page_limit < PAGE_LIMIT ? "; raise ulimit -n" : "");
	if (largest->pages.length > user->pages.length + 1)
		drop(sampler, largest->pages.tail->data, error);
	else
		found->error = g_steal_pointer(&error);
}

/* Each page holds a descriptor, and all together may have half of those that tracetop leaves free.
 */
static void update_page_limit(struct counter_sampler *sampler)
{
	g_autoptr(GDir) open_fds = g_dir_open("/proc/self/fd", 0, NULL);
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	int64_t available = (int64_t)files.rlim_cur + g_hash_table_size(sampler->pages);

	while (open_fds && g_dir_read_name(open_fds))
		available--;
	if (open_fds)
		sampler->page_limit = CLAMP(available / 2, 1, PAGE_LIMIT);
}

static void add_page(struct counter_sampler *sampler, struct found_page *found)
{
	if (is_known(sampler, found->inode)) {
		found_page_free(found);
		return;
	}

	struct counter_user *user = get_user(sampler, found->uid);
	uint32_t count = g_hash_table_size(sampler->pages);

	/* Short-lived programs would otherwise fill the table within a long interval. */
	if (sampler->unreaped >= MAX(REAP_EVERY, count / 4) ||
	    (count >= sampler->page_limit && sampler->unreaped))
		read_pages(sampler, true);
	if (!found->error && g_hash_table_size(sampler->pages) >= sampler->page_limit)
		make_room(sampler, user, found);
	if (found->error) {
		retire(sampler, found, found->error);
		return;
	}

	struct watched_page *watched = g_new(struct watched_page, 1);

	*watched = (struct watched_page){
		.link.data = watched,
		.user = user,
		.found = found,
		.reader = { .page = found->page,
			    .local_pid = found->pid,
			    .clock_offset_ns = found->clock_offset_ns,
			    .since_ns = sampler->opened_ns,
			    .absent_ns = found->was_sent ? sampler->sampled_ns : 0 },
	};
	g_hash_table_insert(sampler->pages, GSIZE_TO_POINTER(found->inode), watched);
	g_queue_push_tail_link(&user->pages, &watched->link);
	sampler->unreaped++;
	if (g_hash_table_size(sampler->pages) % RECOUNT_EVERY == 1)
		update_page_limit(sampler);
}

static gboolean reset_user(void *uid G_GNUC_UNUSED, void *user, void *context G_GNUC_UNUSED)
{
	((struct counter_user *)user)->short_lived = 0;
	return !((struct counter_user *)user)->pages.length;
}

static void sample(struct counter_sampler *sampler)
{
	sampler->sampled_ns = clock_now_ns();
	read_pages(sampler, false);
	g_hash_table_foreach_remove(sampler->users, reset_user, NULL);
	sampler->batch->ends_sample = true;
	send_batch(sampler);
}

static void *run(void *context)
{
	struct counter_sampler *sampler = context;

	for (void *job; (job = worker_take_job(&sampler->worker, WORKER_UNLIMITED));) {
		if (job == sampler)
			sample(sampler);
		else
			add_page(sampler, job);
	}
	return NULL;
}

void counter_sampler_add(void *context, struct found_page *found)
{
	struct counter_sampler *sampler = context;

	sampler->has_had_pages = true;
	while (!worker_is_stopping(&sampler->worker)) {
		if (worker_send(&sampler->worker, found, JOB_LIMIT))
			return;
		g_usleep(200);
	}
	found_page_free(found);
}

bool counter_sampler_is_unused(const struct counter_sampler *sampler)
{
	return !sampler->has_had_pages;
}

void counter_sampler_request(struct counter_sampler *sampler)
{
	worker_send(&sampler->worker, sampler, WORKER_UNLIMITED);
}

struct counter_batch *counter_sampler_take(struct counter_sampler *sampler, uint64_t deadline_ns)
{
	return worker_await_result(&sampler->worker, deadline_ns);
}

static void release(struct counter_sampler *sampler)
{
	g_autoptr(GList) all = g_hash_table_get_values(sampler->pages);

	for (GList *link = all; link; link = link->next)
		drop(sampler, link->data, NULL);
	g_queue_remove_all(&sampler->worker.jobs, sampler);
	g_queue_clear_full(&sampler->worker.jobs, (GDestroyNotify)found_page_free);
	g_queue_clear_full(&sampler->worker.results, (GDestroyNotify)counter_batch_free);
	counter_batch_free(sampler->batch);
	g_hash_table_unref(sampler->pages);
	g_hash_table_unref(sampler->users);
	g_free(sampler);
}

struct counter_sampler *counter_sampler_new(GError **error)
{
	struct counter_sampler *sampler = g_new0(struct counter_sampler, 1);

	sampler->page_limit = 1;
	sampler->pages = g_hash_table_new(NULL, NULL);
	sampler->users = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	sampler->batch = batch_new();
	sampler->opened_ns = sampler->sampled_ns = clock_now_ns();
	if (worker_start(&sampler->worker, "counter-sampler", run, sampler, error))
		return sampler;
	release(sampler);
	return NULL;
}

void counter_sampler_stop(struct counter_sampler *sampler)
{
	worker_stop(&sampler->worker);
}

void counter_sampler_free(struct counter_sampler *sampler)
{
	worker_stop(&sampler->worker);
	if (worker_join(&sampler->worker, 2 * NS_PER_S))
		release(sampler);
}
