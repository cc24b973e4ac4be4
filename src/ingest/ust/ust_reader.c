/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define USER_LIMIT 256
#define SETUP_NS (3 * NS_PER_S) /* for LTTng to finish making a folder's rings */
#define HOLD_NS (25 * NS_PER_MS) /* how long all sources wait for a writer that is preempted */
#define DEAD_NS (500 * NS_PER_MS) /* after this long the writer is assumed dead */

struct user_rings {
	char *folder;
	char *user;
	uint64_t found_ns;
	bool all_rings_found; /* the folder is no longer searched */
	struct intmap streams; /* by CPU */
	int metadata_fd;
	GByteArray *metadata;
	bool bad_metadata;
	struct ctf_trace *trace;
};

struct ust_reader {
	struct source_host *host;
	struct ust_classes *classes;
	char *users_folder;
	uint64_t ring_bytes;
	GHashTable *by_folder;
	GPtrArray *users;
	bool broken;
	bool notified_overwritten;
	bool notified_discarded;
	struct ust_stream_context context;
};

static void drop_stream(struct ust_reader *reader, struct ust_stream *stream)
{
	merge_remove(reader->host->merge, &stream->stream);
	guarded_mmap_close(&stream->mapping);
	ust_stream_free(stream);
}

static void notify_dropped(struct ust_reader *reader, const struct user_rings *user, uint16_t cpu,
			   const GError *error)
{
	source_notice(reader->host, "ust ring", "dropped the UST ring of user %s on CPU %u: %s",
		      user->user, cpu, error->message);
}

static bool open_ring(struct ust_reader *reader, struct user_rings *user, const char *name,
		      uint16_t cpu, GError **error)
{
	g_autofree char *path = g_build_filename(user->folder, name, NULL);
	struct guarded_mmap mapping;
	struct ust_stream *stream;

	if (!guarded_mmap_open(&mapping, path, 2 * reader->ring_bytes + (1 << 20), error))
		return false;
	stream = ust_stream_new(&mapping, cpu, &reader->context, user->trace, error);
	if (!stream) {
		guarded_mmap_close(&mapping);
		return false;
	}
	intmap_put(&user->streams, cpu, stream);
	merge_add(reader->host->merge, &stream->stream);
	return true;
}

/* A ring that LTTng is still creating looks corrupt, so only the last try posts a notice. */
static void find_rings(struct ust_reader *reader, struct user_rings *user, bool last_try)
{
	g_autoptr(GDir) folder = g_dir_open(user->folder, 0, NULL);
	uint32_t seen = 0;

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autoptr(GError) error = NULL;
		guint64 cpu;

		if (!g_str_has_prefix(name, UST_CHANNEL "_") ||
		    !g_ascii_string_to_unsigned(name + sizeof(UST_CHANNEL), 10, 0, CPU_LIMIT - 1,
						&cpu, NULL))
			continue;
		seen++;
		if (!intmap_get(&user->streams, cpu) &&
		    !open_ring(reader, user, name, cpu, &error) && last_try)
			notify_dropped(reader, user, cpu, error);
	}
	if (last_try && !seen && !user->streams.count)
		source_notice(
			reader->host, "ust space",
			"LTTng made no rings for user %s; free some of /dev/shm, or lower --buffer-size",
			user->user);
	user->all_rings_found = last_try;
}

static void add_user(struct ust_reader *reader, const char *name, const char *bits, uint64_t now_ns)
{
	g_autofree char *folder = g_build_filename(reader->users_folder, name, bits, NULL);
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	struct user_rings *user;
	int fd;

	if (g_hash_table_contains(reader->by_folder, folder) ||
	    (fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)) < 0)
		return;
	user = g_new(struct user_rings, 1);
	*user = (struct user_rings){
		.folder = g_steal_pointer(&folder),
		.user = g_strdup(name),
		.found_ns = now_ns,
		.metadata_fd = fd,
		.metadata = g_byte_array_new(),
		.trace = ust_classes_new_trace(reader->classes),
	};
	g_hash_table_add(reader->by_folder, user->folder);
	g_ptr_array_add(reader->users, user);
	if (reader->users->len == USER_LIMIT)
		source_notice(reader->host, "ust users",
			      "UST events are read for %d users; those of any more are not",
			      USER_LIMIT);
}

static void find_users(struct ust_reader *reader, uint64_t now_ns)
{
	g_autoptr(GDir) folder = g_dir_open(reader->users_folder, 0, NULL);

	for (const char *name;
	     folder && reader->users->len < USER_LIMIT && (name = g_dir_read_name(folder));) {
		add_user(reader, name, "64-bit", now_ns);
		add_user(reader, name, "32-bit", now_ns);
	}
}

/* Events may be declared before their stream, and cannot be parsed until it is complete. */
static bool has_stream_class(const struct user_rings *user)
{
	const char *text = (const char *)user->metadata->data, *stream;

	if (user->trace->streams.count)
		return true;
	stream = g_strstr_len(text, user->metadata->len, "\nstream {");
	return stream && g_strstr_len(stream, text + user->metadata->len - stream, "\n};");
}

static bool read_metadata(struct ust_reader *reader, struct user_rings *user, GError **error)
{
	guint known = user->metadata->len;
	struct stat status;
	ssize_t size;

	if (fstat(user->metadata_fd, &status) || status.st_size <= known)
		return true;
	if (status.st_size > CTF_METADATA_LIMIT)
		return error_set(error, ERROR_FAILED, "it is over %u MiB",
				 CTF_METADATA_LIMIT >> 20);
	g_byte_array_set_size(user->metadata, status.st_size);
	size = pread(user->metadata_fd, user->metadata->data + known, status.st_size - known,
		     known);
	g_byte_array_set_size(user->metadata, known + MAX(size, 0));
	return !has_stream_class(user) ||
	       ust_classes_parse(reader->classes, user->trace, user->metadata->data,
				 user->metadata->len, error);
}

/* LTTng describes a class before it lets any program write an event of it. */
static void follow_metadata(struct ust_reader *reader, struct user_rings *user)
{
	g_autoptr(GError) error = NULL;

	if (user->bad_metadata || read_metadata(reader, user, &error))
		return;
	user->bad_metadata = true;
	source_notice(reader->host, "ust metadata", "cannot read the UST metadata of user %s: %s",
		      user->user, error->message);
}

static void abandon(struct ust_reader *reader, struct user_rings *user, struct ust_stream *stream)
{
	source_notice(
		reader->host, "ust writer",
		"a program of user %s died or stopped in the middle of a UST event; that user's events on CPU %u are lost until a new tracing session takes over",
		user->user, stream->cpu);
	ust_stream_abandon(stream);
	reader->broken = true;
}

static uint64_t poll_user(struct ust_reader *reader, struct user_rings *user, uint64_t now_ns)
{
	bool ended = reader->context.until_ns != UINT64_MAX;
	uint64_t complete_ns = now_ns;

	if (!user->all_rings_found)
		find_rings(reader, user, !ended && now_ns - user->found_ns > SETUP_NS);
	/* A new ring has its first packet's header before the metadata says how to read one. */
	if (!user->trace->streams.count)
		follow_metadata(reader, user);
	intmap_for_each(entry, &user->streams) {
		struct ust_stream *stream = entry->value;

		if (!user->trace->streams.count)
			stream->complete_ns = now_ns;
		else if (!ended || stream->complete_ns < reader->context.until_ns)
			ust_stream_refresh(stream, now_ns);
		if (!ust_stream_blocked(stream))
			continue;
		if (now_ns - stream->pending_ns > DEAD_NS)
			abandon(reader, user, stream);
		else if (now_ns - stream->complete_ns < HOLD_NS)
			complete_ns = MIN(complete_ns, stream->complete_ns);
	}
	if (user->streams.count)
		follow_metadata(reader, user);
	return complete_ns;
}

uint64_t ust_reader_poll(struct ust_reader *reader, uint64_t now_ns)
{
	uint64_t complete_ns = now_ns;

	ust_reader_report(reader);
	find_users(reader, now_ns);
	for (guint i = 0; i < reader->users->len; i++) {
		uint64_t user_ns = poll_user(reader, reader->users->pdata[i], now_ns);

		complete_ns = MIN(complete_ns, user_ns);
	}
	return complete_ns;
}

static void report_failures(struct ust_reader *reader, struct user_rings *user)
{
	intmap_for_each(entry, &user->streams) {
		struct ust_stream *stream = entry->value;

		if (stream->error && stream->mapping.memory) {
			notify_dropped(reader, user, stream->cpu, stream->error);
			guarded_mmap_close(&stream->mapping);
			reader->broken = true;
		}
	}
}

void ust_reader_report(struct ust_reader *reader)
{
	for (guint i = 0; i < reader->users->len; i++)
		report_failures(reader, reader->users->pdata[i]);
	if (reader->context.overwritten && !reader->notified_overwritten)
		source_notice(
			reader->host, "ust overrun",
			"UST events were overwritten before they were read, and their number is an estimate; raise --buffer-size or capture fewer");
	if (reader->context.discarded && !reader->notified_discarded)
		source_notice(
			reader->host, "ust discard",
			"LTTng discarded UST events, as it does those that are too large; raise --buffer-size");
	reader->notified_overwritten = reader->context.overwritten;
	reader->notified_discarded = reader->context.discarded;
}

bool ust_reader_is_broken(const struct ust_reader *reader)
{
	return reader->broken;
}

size_t ust_reader_metadata_bytes(const struct ust_reader *reader)
{
	size_t bytes = 0;

	for (guint i = 0; i < reader->users->len; i++)
		bytes += ((struct user_rings *)reader->users->pdata[i])->metadata->len;
	return bytes;
}

void ust_reader_end_at(struct ust_reader *reader, uint64_t until_ns)
{
	reader->context.until_ns = MIN(reader->context.until_ns, until_ns);
}

static bool has_pending_writer(const struct ust_stream *stream)
{
	return !stream->error && !stream->abandoned &&
	       stream->complete_ns < stream->context->until_ns;
}

static bool is_undrained(const struct ust_stream *stream)
{
	return has_pending_writer(stream) || !stream->idle;
}

static bool any_stream(const struct ust_reader *reader, bool (*test)(const struct ust_stream *))
{
	for (guint i = 0; i < reader->users->len; i++) {
		struct user_rings *user = reader->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			if (test(entry->value))
				return true;
	}
	return false;
}

bool ust_reader_has_pending_writer(const struct ust_reader *reader)
{
	return any_stream(reader, has_pending_writer);
}

bool ust_reader_is_drained(const struct ust_reader *reader)
{
	return !any_stream(reader, is_undrained);
}

void ust_reader_abandon(struct ust_reader *reader)
{
	for (guint i = 0; i < reader->users->len; i++) {
		struct user_rings *user = reader->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			if (has_pending_writer(entry->value) && ust_stream_blocked(entry->value))
				abandon(reader, user, entry->value);
	}
}

struct ust_reader *ust_reader_new(struct source_host *host, struct ust_classes *classes,
				  const char *folder, uint64_t ring_bytes,
				  const struct ust_stream_context *context)
{
	struct ust_reader *reader = g_new0(struct ust_reader, 1);

	reader->host = host;
	reader->classes = classes;
	reader->users_folder = g_build_filename(folder, UST_RINGS_FOLDER, "ust", "uid", NULL);
	reader->ring_bytes = ring_bytes;
	reader->by_folder = g_hash_table_new(g_str_hash, g_str_equal);
	reader->users = g_ptr_array_new();
	reader->context = *context;
	return reader;
}

void ust_reader_free(struct ust_reader *reader)
{
	for (guint i = 0; i < reader->users->len; i++) {
		struct user_rings *user = reader->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			drop_stream(reader, entry->value);
		intmap_clear(&user->streams, NULL);
		close(user->metadata_fd);
		g_byte_array_unref(user->metadata);
		g_free(user->folder);
		g_free(user->user);
		g_free(user);
	}
	g_ptr_array_unref(reader->users);
	g_hash_table_unref(reader->by_folder);
	g_free(reader->users_folder);
	g_free(reader);
}
