/* SPDX-License-Identifier: MIT */
#include "state/io/error_tracker.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/label.h"
#include "state/model/cpu_state.h"

#define ERRNO_BITS 12
/* A failure that comes later than this after the last like it starts a new count. */
#define REPEAT_WITHIN_NS (15 * NS_PER_S)

struct error_state {
	struct tracker tracker;
	struct intmap by_process; /* struct process_errors, by the address of the process */
};

/* One process's failures of one syscall with one errno, for as long as they keep coming. */
struct failure_series {
	uint64_t count;
	uint64_t first_ns;
	uint64_t last_ns;
	bool partial; /* syscalls were shed for some of that time */
};

struct process_errors {
	struct failed_call last;
	struct intmap series; /* by the key of the stat entry */
	/* Its latest connect that failed or is in progress. The result may come by getsockopt. */
	int32_t connect_fd;
	char *connect_address;
};

/* What EVENT_ARGUMENTS has said of the syscall that is about to fail. */
struct thread_error {
	uint64_t time_ns;
	uint64_t open_file_limit;
	char *path;
};

static void process_errors_free(void *pointer)
{
	struct process_errors *errors = pointer;

	if (!errors)
		return;
	label_unref(errors->last.path);
	label_unref(errors->connect_address);
	intmap_clear(&errors->series, g_free);
	g_free(errors);
}

static struct process_errors *errors_of(struct error_state *state, const struct thread *thread)
{
	uintptr_t key = (uintptr_t)thread_process(thread);
	struct process_errors *errors = intmap_get(&state->by_process, key);

	if (!errors)
		intmap_put(&state->by_process, key, errors = g_new0(struct process_errors, 1));
	return errors;
}

/*
 * The C library looks for files that most machines lack, also while it prints why a program fails.
 */
static bool is_library_probe(const char *path)
{
	static const char *const parts[] = {
		"/etc/ld.so.preload", "/locale/", "/locale-langpack/", "/gconv/", "/nscd/",
		"/glibc-hwcaps/"
	};

	for (size_t i = 0; path && i < G_N_ELEMENTS(parts); i++)
		if (strstr(path, parts[i]))
			return true;
	return false;
}

/* The counter library offers its page at every address where a tracetop could listen. */
static bool is_counter_offer(int error, const char *path)
{
	return error == ECONNREFUSED && path && g_str_has_prefix(path, "@tracetop-counters/");
}

/* The others answer a question: whether there is a child left, or an fd is a terminal or a file. */
static bool may_explain_an_exit(const struct stat_entry *entry, const char *path)
{
	int error = entry->error.number;

	return entry->error.class != ERROR_ORDINARY && error != ECHILD && error != ENOTTY &&
	       error != ESPIPE && !(error == ENOENT && is_library_probe(path));
}

static void count_repeat(struct error_state *state, struct thread *thread, struct stat_entry *entry)
{
	const struct model *model = state->tracker.model;
	struct intmap *all = &errors_of(state, thread)->series;
	struct failure_series *series = intmap_get(all, entry->key);

	if (!series)
		intmap_put(all, entry->key, series = g_new0(struct failure_series, 1));
	if (!series->count || model->now_ns > series->last_ns + REPEAT_WITHIN_NS)
		*series = (struct failure_series){ .first_ns = model->now_ns };
	series->count++;
	series->last_ns = model->now_ns;
	series->partial |= model->syscalls_untraced || thread->stats.counters.untraced_runs;
	entry->error.repeats = series->count;
	entry->error.repeats_since_ns = series->first_ns;
	entry->error.repeats_partial = series->partial;
}

static struct stat_entry *add_error(struct error_state *state, struct thread *thread,
				    const struct syscall_class *syscall, int error, char *path)
{
	uint64_t id = (syscall->key & STAT_FOLDED) << ERRNO_BITS | error;
	struct stat_entry *entry =
		stat_table_get(&thread->stats.stat_table, stat_key(STAT_ERROR, 0, id));

	if (!entry->error.count++) {
		entry->error.syscall = g_intern_string(syscall->name);
		entry->error.number = error;
		entry->error.class = syscall_error_class(syscall->name, error);
	}
	if (path != entry->label)
		label_take(&entry->label, label_ref(path));
	if (is_counter_offer(error, path))
		return entry;
	if (entry->error.class == ERROR_EXHAUSTION || error == ECONNREFUSED)
		count_repeat(state, thread, entry);
	if (may_explain_an_exit(entry, path)) {
		struct failed_call *last = &errors_of(state, thread)->last;

		last->syscall = entry->error.syscall;
		last->error = error;
		label_take(&last->path, label_ref(path));
	}
	return entry;
}

enum error_class errors_count(struct model *model, struct thread *thread,
			      const struct syscall_class *syscall, int error)
{
	struct error_state *state = model_tracker(model, &error_tracker);
	const struct thread_error *told = tracker_thread_data(state, thread);
	bool is_open = thread->syscall.class == syscall && thread->syscall.start_ns;
	bool is_told = is_open && told->time_ns >= thread->syscall.start_ns;
	char *path = is_told && told->path ? told->path
		     : is_open		   ? open_syscall_path(&thread->syscall)
					   : NULL;
	struct stat_entry *entry = add_error(state, thread, syscall, error, path);

	if (is_told)
		entry->error.open_file_limit = MIN(told->open_file_limit, UINT32_MAX);
	return entry->error.class;
}

static void count_connect_result(struct error_state *state, struct thread *thread,
				 const struct syscall_arguments *arguments)
{
	const struct process_errors *errors = errors_of(state, thread);
	const struct syscall_class *connect =
		g_hash_table_lookup(state->tracker.model->names.syscalls_by_name, "connect");

	/* SO_ERROR also fetches the later errors of a socket, which are no connect's. */
	if (connect && (arguments->error == ECONNREFUSED || arguments->error == EHOSTUNREACH ||
			arguments->error == ENETUNREACH))
		add_error(state, thread, connect, arguments->error,
			  errors->connect_fd == (int32_t)arguments->values[0]
				  ? errors->connect_address
				  : NULL)
			->error.sampled |= !!(arguments->flags & ARGUMENTS_SAMPLED);
}

static void on_arguments(void *self, struct cpu *cpu, const struct event *event)
{
	const struct syscall_arguments *arguments = event->arguments;
	struct model *model = tracker_model(self);
	const struct syscall_class *syscall = name_table_syscall(&model->names, arguments->id);
	struct thread *thread = cpu->current;
	bool sampled = arguments->flags & ARGUMENTS_SAMPLED;

	if (!thread || !syscall || !arguments->count || !arguments->error ||
	    arguments->error >> ERRNO_BITS || sampled != model->syscalls_untraced)
		return;
	if (arguments->flags & ARGUMENTS_OF_CONNECT) {
		count_connect_result(self, thread, arguments);
		return;
	}

	struct thread_error *told = tracker_thread_data(self, thread);

	told->time_ns = model->now_ns;
	told->open_file_limit = arguments->open_file_limit;
	if (g_strcmp0(told->path, arguments->first) != 0)
		label_take(&told->path, label_new(arguments->first));
	if (!strcmp(syscall->name, "connect")) {
		struct process_errors *errors = errors_of(self, thread);

		errors->connect_fd = (int32_t)arguments->values[0];
		label_take(&errors->connect_address, label_ref(told->path));
	}
	if (sampled) {
		struct stat_entry *entry =
			add_error(self, thread, syscall, arguments->error, told->path);

		entry->error.open_file_limit = MIN(told->open_file_limit, UINT32_MAX);
		entry->error.sampled = true;
	}
}

/* The search of PATH, and all else that failed before, was another program's. */
static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct error_state *state = self;
	const struct thread *thread = thread_find(tracker_model(self), event->exec.tid);

	if (thread)
		process_errors_free(
			intmap_remove(&state->by_process, (uintptr_t)thread_process(thread)));
}

const struct failed_call *errors_last_failure(const struct model *model,
					      const struct process *process)
{
	const struct error_state *state = model_tracker(model, &error_tracker);
	const struct process_errors *errors = intmap_get(&state->by_process, (uintptr_t)process);

	return errors && errors->last.syscall ? &errors->last : NULL;
}

static void thread_removed(void *self, struct thread *thread)
{
	label_unref(((struct thread_error *)tracker_thread_data(self, thread))->path);
}

static void process_removed(void *self, struct process *process)
{
	process_errors_free(
		intmap_remove(&((struct error_state *)self)->by_process, (uintptr_t)process));
}

static void clear(void *self)
{
	intmap_clear(&((struct error_state *)self)->by_process, process_errors_free);
}

const struct tracker_ops error_tracker = {
	.size = sizeof(struct error_state),
	.thread_size = sizeof(struct thread_error),
	.events =
		(const struct subscription[]){
			{ EVENT_ARGUMENTS, on_arguments, CPU_REQUIRED },
			{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
			{ 0 },
		},
	.clear = clear,
	.thread_removed = thread_removed,
	.process_removed = process_removed,
};
