/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_attacher.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/usdt/command_files.h"
#include "ingest/usdt/mapping_watch.h"
#include "ingest/usdt/usdt_attachments.h"

#define WATCH_TIMEOUT_MS 20
#define CHECK_PERIOD_NS NS_PER_S
#define JOIN_TIMEOUT_NS (10 * NS_PER_S)
#define NOTICE_LIMIT 16
#define OFFER_LIMIT 8192

struct usdt_attacher {
	const struct source_config *config;
	struct worker worker; /* a job is a struct request */
	struct usdt_loader *_Atomic loader;
	atomic_bool wants_shed;
	atomic_bool is_shed;
	_Atomic uint64_t idle_ns;
	GError *start_error; /* the worker's, until its first result */

	/* The rest is the worker's. */
	struct usdt_files *files;
	struct usdt_attachments attachments;
	struct mapping_watch *watch; /* NULL while there is nothing to do */
	struct intmap selected; /* a set of pids */
	bool selects_all;
	bool is_starting;
	bool needs_scan;
	bool has_new_offers;
	uint32_t choice_serial; /* grows with each pattern */
	uint32_t listing_serial; /* grows with each REQUEST_LIST_PROBES */
	uint32_t notice_count;
	uint64_t checked_ns;
};

/* ---- Results ---- */

void usdt_result_free(void *data)
{
	struct usdt_result *result = data;

	g_free(result->notice);
	g_clear_pointer(&result->offers, g_ptr_array_unref);
	g_free(result);
}

static void reply(struct usdt_attacher *attacher, struct usdt_result result)
{
	worker_reply(&attacher->worker, g_memdup2(&result, sizeof(result)), WORKER_UNLIMITED);
}

/* Before the capture has started, a refusal ends the run. */
static void complain(void *context, const char *text, bool refusal)
{
	struct usdt_attacher *attacher = context;

	if (refusal && attacher->is_starting && !attacher->start_error)
		g_set_error_literal(&attacher->start_error, TRACETOP_ERROR, ERROR_FAILED, text);
	else if (attacher->notice_count++ < NOTICE_LIMIT)
		reply(attacher, (struct usdt_result){ .notice = g_strdup(text) });
}

static void free_offer(void *data)
{
	struct usdt_offer *offer = data;

	g_free(offer->name);
	g_free(offer->file);
	g_free(offer);
}

static int compare_offers(const void *a, const void *b)
{
	return strcmp((*(struct usdt_offer *const *)a)->name,
		      (*(struct usdt_offer *const *)b)->name);
}

static void add_offers(GPtrArray *offers, GHashTable *by_name, const struct usdt_file *file,
		       bool in_process)
{
	for (guint i = 0; i < file->places->len && offers->len < OFFER_LIMIT; i++) {
		const struct probe_place *place =
			&g_array_index(file->places, struct probe_place, i);
		struct usdt_offer *offer = g_hash_table_lookup(by_name, place->name);

		if (place->is_function || !strcmp(place->name, USDT_CHECK_PROBE))
			continue;
		if (!offer) {
			offer = g_new0(struct usdt_offer, 1);
			offer->name = g_strdup(place->name);
			g_hash_table_insert(by_name, offer->name, offer);
			g_ptr_array_add(offers, offer);
		}
		if (!offer->in_process) {
			g_free(offer->file);
			offer->file = g_path_get_basename(file->path);
			offer->in_process = in_process;
		}
	}
}

static void send_offers(struct usdt_attacher *attacher)
{
	GPtrArray *offers = g_ptr_array_new_with_free_func(free_offer);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GList) files = usdt_files_all(attacher->files);

	for (GList *link = files; link; link = link->next) {
		const struct usdt_file *file = link->data;

		if (file->listing_serial == attacher->listing_serial)
			add_offers(offers, by_name, file,
				   file->process_serial == attacher->listing_serial);
	}
	g_ptr_array_sort(offers, compare_offers);
	attacher->has_new_offers = false;
	reply(attacher, (struct usdt_result){ .offers = offers });
}

/* ---- Visiting binaries ---- */

static struct usdt_file *visit(struct usdt_attacher *attacher, struct address_space *space,
			       struct mapping *mapping)
{
	struct usdt_file *file = mapping->range.kind == MAPPING_FILE
					 ? usdt_files_find(attacher->files, space, mapping)
					 : NULL;
	g_autoptr(GError) error = NULL;

	if (!file)
		return NULL;
	attacher->has_new_offers |=
		file->listing_serial != attacher->listing_serial && file->places->len;
	file->listing_serial = attacher->listing_serial;
	if (file->choice_serial != attacher->choice_serial &&
	    (usdt_attachments_add(&attacher->attachments, file, space, mapping, &error) || error))
		file->choice_serial = attacher->choice_serial;
	if (error)
		complain(attacher, error->message, true);
	return file;
}

static void apply_shedding(struct usdt_attacher *attacher)
{
	g_autoptr(GError) error = NULL;
	bool shed = attacher->wants_shed;

	if (shed == attacher->attachments.shed)
		return;
	attacher->is_shed = true;
	if (!usdt_attachments_shed(&attacher->attachments, shed, &error))
		complain(attacher, error->message, false);
	attacher->is_shed = shed;
}

/* Visits `only`, or else all that the process has mapped. */
static void visit_process(struct usdt_attacher *attacher, pid_t pid,
			  const struct code_mapping *only, bool is_listed)
{
	struct raw_stack moment = { .pid = pid, .tid = pid, .time_ns = clock_now_ns() };
	struct address_spaces spaces = { 0 };

	if (pid == getpid() || worker_is_stopping(&attacher->worker))
		return;
	apply_shedding(attacher);
	if (only) {
		address_spaces_exec(&spaces, pid, moment.time_ns);
		address_spaces_mmap(&spaces, pid, moment.time_ns, only);
	}

	struct address_space *space = address_spaces_find(&spaces, &moment);

	for (guint i = 0; space && i < space->mappings->len; i++) {
		struct usdt_file *file = visit(attacher, space, address_space_mapping(space, i));

		if (file && is_listed)
			file->process_serial = attacher->listing_serial;
	}
	address_spaces_clear(&spaces);
}

static void visit_selected(struct usdt_attacher *attacher)
{
	g_autoptr(GDir) proc = attacher->selects_all ? g_dir_open("/proc", 0, NULL) : NULL;
	guint64 pid;

	attacher->needs_scan = false;
	for (const char *name; proc && (name = g_dir_read_name(proc));)
		if (g_ascii_string_to_unsigned(name, 10, 1, INT32_MAX, &pid, NULL))
			visit_process(attacher, (pid_t)pid, NULL, false);
	intmap_for_each(entry, &attacher->selected)
		visit_process(attacher, GPOINTER_TO_INT(entry->value), NULL, false);
}

/* The files that --span names by their paths, and those that COMMAND is likely to map. */
static void visit_paths(struct usdt_attacher *attacher)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	for (char **span = attacher->config->probed_functions; span && *span; span++) {
		g_autofree char *name = g_strndup(*span, strcspn(*span, ":"));
		g_autofree char *missing =
			g_strdup_printf("cannot time %s: there is no file %s", *span, name);

		if (strchr(name, '/') && !command_files_add(paths, name))
			complain(attacher, missing, true);
	}
	command_files_add_programs(paths, attacher->config->command);
	for (guint i = 0; i < paths->len && !attacher->start_error; i++) {
		struct mapping mapping = { .range.kind = MAPPING_FILE, .path = paths->pdata[i] };
		const struct usdt_file *file =
			visit(attacher, &(struct address_space){ 0 }, &mapping);

		if (file && attacher->config->command)
			command_files_add_libraries(paths, file->path, file->libraries,
						    file->library_folders);
	}
}

/* ---- Following processes ---- */

static bool is_selected(const struct usdt_attacher *attacher, pid_t pid)
{
	return attacher->selects_all || intmap_get(&attacher->selected, pid);
}

/* The state machine says so too, but only some milliseconds later. The main thread forks COMMAND.
 */
static void on_fork(void *context, pid_t pid, pid_t parent_pid, pid_t parent_tid)
{
	struct usdt_attacher *attacher = context;

	if (!attacher->selects_all && (is_selected(attacher, parent_pid) ||
				       (attacher->config->command && parent_tid == getpid())))
		intmap_put(&attacher->selected, pid, GINT_TO_POINTER(pid));
}

static void on_process_exit(void *context, pid_t pid)
{
	intmap_remove(&((struct usdt_attacher *)context)->selected, pid);
}

static void on_mapping(void *context, pid_t pid, const struct code_mapping *mapping)
{
	if (is_selected(context, pid))
		visit_process(context, pid, mapping, false);
}

static void on_loss(void *context)
{
	((struct usdt_attacher *)context)->needs_scan = true;
}

static void on_file_changed(void *context, struct usdt_file *file)
{
	struct usdt_attacher *attacher = context;

	attacher->needs_scan |= file->attachment != NULL;
	usdt_attachments_remove(&attacher->attachments, file);
}

static void check_files(struct usdt_attacher *attacher)
{
	attacher->checked_ns = clock_now_ns();
	usdt_files_expire(attacher->files);
	for (struct usdt_file *file; (file = usdt_attachments_find_changed(&attacher->attachments));
	     usdt_files_forget(attacher->files, file))
		on_file_changed(attacher, file);
}

/* ---- Jobs ---- */

static bool start_watching(struct usdt_attacher *attacher, GError **error)
{
	return attacher->watch || (attacher->watch = mapping_watch_open(error));
}

static bool load(struct usdt_attacher *attacher, GError **error)
{
	struct usdt_loader *loader = usdt_loader_open(attacher->config->buffer_bytes, error);

	if (!loader)
		return false;
	/* At the start, the source enables the probes once it is ready to read their ring. */
	loader->shared->enabled = !attacher->is_starting;
	attacher->loader = attacher->attachments.loader = loader;
	return true;
}

static bool take_new_choice(struct usdt_attacher *attacher, GError **error)
{
	if ((!attacher->loader && !load(attacher, error)) || !start_watching(attacher, error))
		return false;
	attacher->choice_serial++;
	attacher->needs_scan = true;
	return true;
}

static void select_process(struct usdt_attacher *attacher, pid_t pid)
{
	if (pid == REQUEST_ALL_PROCESSES)
		attacher->selects_all = attacher->needs_scan = true;
	else if (!intmap_put(&attacher->selected, pid, GINT_TO_POINTER(pid)) && attacher->watch)
		visit_process(attacher, pid, NULL, false);
}

/* Without the privileges to watch, the list is only not kept up to date. */
static void list_probes(struct usdt_attacher *attacher, pid_t pid)
{
	attacher->listing_serial++;
	start_watching(attacher, NULL);
	if (pid > 0)
		visit_process(attacher, pid, NULL, true);
	visit_selected(attacher);
	send_offers(attacher);
}

static void do_job(struct usdt_attacher *attacher, const struct request *job)
{
	g_autoptr(GError) error = NULL;

	if (job->type == REQUEST_SELECT)
		select_process(attacher, (pid_t)job->number);
	else if (job->type == REQUEST_UNSELECT)
		on_process_exit(attacher, (pid_t)job->number);
	else if (job->type == REQUEST_LIST_PROBES)
		list_probes(attacher, (pid_t)job->number);
	else
		take_new_choice(attacher, &error);
	if (error)
		complain(attacher, error->message, false);
}

static void follow(struct usdt_attacher *attacher)
{
	static const struct mapping_watch_ops ops = { on_fork, on_process_exit, on_mapping,
						      on_loss };

	apply_shedding(attacher);
	if (attacher->needs_scan)
		visit_selected(attacher);
	else
		attacher->idle_ns = clock_now_ns();
	mapping_watch_read(attacher->watch, WATCH_TIMEOUT_MS, &ops, attacher);
	if (clock_now_ns() - attacher->checked_ns >= CHECK_PERIOD_NS)
		check_files(attacher);
	if (attacher->has_new_offers)
		send_offers(attacher);
}

static void start(struct usdt_attacher *attacher)
{
	attacher->is_starting = true;
	if (take_new_choice(attacher, &attacher->start_error))
		visit_paths(attacher);
	attacher->is_starting = false;
	reply(attacher, (struct usdt_result){ 0 });
}

static bool chooses_probes(const struct source_config *config)
{
	return config->usdt_events || config->probed_functions;
}

/* The parser ends with the thread that started it, so all that uses it is done here. */
static void *run(void *context)
{
	struct usdt_attacher *attacher = context;
	struct worker *worker = &attacher->worker;

	source_raise_priority();
	attacher->files =
		usdt_files_new(attacher->config->probed_functions,
			       (struct usdt_files_host){ complain, on_file_changed, attacher });
	if (chooses_probes(attacher->config))
		start(attacher);
	while (!worker_is_stopping(worker)) {
		g_autofree struct request *job =
			worker_take_job(worker, attacher->watch ? 0 : WORKER_UNLIMITED);

		if (job)
			do_job(attacher, job);
		else if (attacher->watch)
			follow(attacher);
	}
	while (attacher->attachments.files.head)
		usdt_attachments_remove(&attacher->attachments,
					attacher->attachments.files.head->data);
	g_clear_pointer(&attacher->watch, mapping_watch_close);
	usdt_files_free(attacher->files);
	intmap_clear(&attacher->selected, NULL);
	return NULL;
}

/* ---- The owner's calls ---- */

/* An empty result ends the start. The notices before it are queued again, for the first poll. */
static bool await_start(struct usdt_attacher *attacher, GError **error)
{
	g_autoptr(GPtrArray) notices = g_ptr_array_new();
	struct usdt_result *result;

	while ((result = worker_await_result(&attacher->worker, WORKER_UNLIMITED))->notice)
		g_ptr_array_add(notices, result);
	usdt_result_free(result);
	for (guint i = 0; i < notices->len; i++)
		worker_reply(&attacher->worker, notices->pdata[i], WORKER_UNLIMITED);
	if (!attacher->start_error)
		return true;
	g_propagate_error(error, attacher->start_error);
	return false;
}

struct usdt_attacher *usdt_attacher_new(const struct source_config *config,
					struct usdt_classes *classes, GError **error)
{
	struct usdt_attacher *attacher = g_new0(struct usdt_attacher, 1);

	attacher->config = config;
	attacher->attachments.classes = classes;
	if (!worker_start(&attacher->worker, "tracetop-usdt", run, attacher, error)) {
		g_free(attacher);
		return NULL;
	}
	if (!chooses_probes(config) || await_start(attacher, error))
		return attacher;
	usdt_attacher_free(attacher);
	return NULL;
}

void usdt_attacher_stop(struct usdt_attacher *attacher)
{
	worker_stop(&attacher->worker);
}

bool usdt_attacher_free(struct usdt_attacher *attacher)
{
	worker_stop(&attacher->worker);
	if (!worker_join(&attacher->worker, JOIN_TIMEOUT_NS))
		return false;
	g_queue_clear_full(&attacher->worker.jobs, g_free);
	g_queue_clear_full(&attacher->worker.results, usdt_result_free);
	if (attacher->loader)
		usdt_loader_close(attacher->loader);
	g_free(attacher);
	return true;
}

void usdt_attacher_send(struct usdt_attacher *attacher, const struct request *request)
{
	struct request job = { .type = request->type, .number = request->number };

	worker_send(&attacher->worker, g_memdup2(&job, sizeof(job)), WORKER_UNLIMITED);
}

bool usdt_attacher_shed(struct usdt_attacher *attacher, bool shed)
{
	attacher->wants_shed = shed;
	return shed || attacher->is_shed;
}

uint64_t usdt_attacher_idle_ns(struct usdt_attacher *attacher)
{
	return attacher->idle_ns;
}

struct usdt_loader *usdt_attacher_loader(struct usdt_attacher *attacher)
{
	return attacher->loader;
}

struct usdt_result *usdt_attacher_take_result(struct usdt_attacher *attacher)
{
	return worker_take_result(&attacher->worker);
}
