/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_rings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/ust/ust_stream.h"

#define USER_LIMIT 256
#define SETUP_NS (3 * NS_PER_S) /* for LTTng to finish making a folder's rings */
#define HOLD_NS (25 * NS_PER_MS) /* how long all sources wait for a writer that is preempted */
#define DEAD_NS (500 * NS_PER_MS) /* after which it is taken for dead */

struct user_rings {
	char *folder;
	char *user;
	uint64_t found_ns;
	bool settled; /* no more rings are looked for */
	struct intmap streams; /* by CPU */
	int metadata_fd;
	GByteArray *metadata;
	bool bad_metadata;
	struct ctf_trace *trace;
};

struct ust_rings {
	struct source_host *host;
	struct ust_catalog *catalog;
	char *users_folder;
	uint64_t ring_bytes;
	GHashTable *by_folder;
	GPtrArray *users;
	bool broken;
	bool told_overwritten;
	bool told_discarded;
	struct ust_scope scope;
};

static void drop_stream(struct ust_rings *rings, struct ust_stream *stream)
{
	merge_remove(rings->host->merge, &stream->stream);
	mapping_close(&stream->mapping);
	ust_stream_free(stream);
}

static void tell_dropped(struct ust_rings *rings, const struct user_rings *user, uint16_t cpu,
			 const GError *error)
{
	source_notice(rings->host, "ust ring", "dropped the UST ring of user %s on CPU %u: %s",
		      user->user, cpu, error->message);
}

static bool open_ring(struct ust_rings *rings, struct user_rings *user, const char *name,
		      uint16_t cpu, GError **error)
{
	g_autofree char *path = g_build_filename(user->folder, name, NULL);
	struct mapping mapping;
	struct ust_stream *stream;

	if (!mapping_open(&mapping, path, 2 * rings->ring_bytes + (1 << 20), error))
		return false;
	stream = ust_stream_new(&mapping, cpu, &rings->scope, user->trace, error);
	if (!stream) {
		mapping_close(&mapping);
		return false;
	}
	intmap_put(&user->streams, cpu, stream);
	merge_add(rings->host->merge, &stream->stream);
	return true;
}

/* A ring that is being made looks like a corrupt one, so only the last try says anything. */
static void find_rings(struct ust_rings *rings, struct user_rings *user, bool last_try)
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
		    !open_ring(rings, user, name, cpu, &error) && last_try)
			tell_dropped(rings, user, cpu, error);
	}
	if (last_try && !seen && !user->streams.count)
		source_notice(
			rings->host, "ust space",
			"LTTng made no rings for user %s; free some of /dev/shm, or lower --buffer-size",
			user->user);
	user->settled = last_try;
}

static void add_user(struct ust_rings *rings, const char *name, const char *bits, uint64_t now_ns)
{
	g_autofree char *folder = g_build_filename(rings->users_folder, name, bits, NULL);
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	struct user_rings *user;
	int fd;

	if (g_hash_table_contains(rings->by_folder, folder) ||
	    (fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)) < 0)
		return;
	user = g_new(struct user_rings, 1);
	*user = (struct user_rings){
		.folder = g_steal_pointer(&folder),
		.user = g_strdup(name),
		.found_ns = now_ns,
		.metadata_fd = fd,
		.metadata = g_byte_array_new(),
		.trace = ust_catalog_new_trace(rings->catalog),
	};
	g_hash_table_add(rings->by_folder, user->folder);
	g_ptr_array_add(rings->users, user);
	if (rings->users->len == USER_LIMIT)
		source_notice(rings->host, "ust users",
			      "UST events are read for %d users; those of any more are not",
			      USER_LIMIT);
}

static void find_users(struct ust_rings *rings, uint64_t now_ns)
{
	g_autoptr(GDir) folder = g_dir_open(rings->users_folder, 0, NULL);

	for (const char *name;
	     folder && rings->users->len < USER_LIMIT && (name = g_dir_read_name(folder));) {
		add_user(rings, name, "64-bit", now_ns);
		add_user(rings, name, "32-bit", now_ns);
	}
}

/* The first events may be declared before the stream that they belong to. */
static bool is_ripe(const struct user_rings *user)
{
	const char *text = (const char *)user->metadata->data, *stream;

	if (user->trace->streams.count)
		return true;
	stream = g_strstr_len(text, user->metadata->len, "\nstream {");
	return stream && g_strstr_len(stream, text + user->metadata->len - stream, "\n};");
}

static bool read_metadata(struct ust_rings *rings, struct user_rings *user, GError **error)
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
	return !is_ripe(user) ||
	       ust_catalog_parse(rings->catalog, user->trace, user->metadata->data,
				 user->metadata->len, error);
}

/* LTTng describes a class before it lets any program write an event of it. */
static void follow_metadata(struct ust_rings *rings, struct user_rings *user)
{
	g_autoptr(GError) error = NULL;

	if (user->bad_metadata || read_metadata(rings, user, &error))
		return;
	user->bad_metadata = true;
	source_notice(rings->host, "ust metadata", "cannot read the UST metadata of user %s: %s",
		      user->user, error->message);
}

static void abandon(struct ust_rings *rings, struct user_rings *user, struct ust_stream *stream)
{
	source_notice(
		rings->host, "ust writer",
		"a program of user %s died or stopped in the middle of a UST event; that user's events on CPU %u are lost until a new tracing session takes over",
		user->user, stream->cpu);
	ust_stream_abandon(stream);
	rings->broken = true;
}

static uint64_t poll_user(struct ust_rings *rings, struct user_rings *user, uint64_t now_ns)
{
	bool ended = rings->scope.until_ns != UINT64_MAX;
	uint64_t complete_ns = now_ns;

	if (!user->settled)
		find_rings(rings, user, !ended && now_ns - user->found_ns > SETUP_NS);
	/* A new ring has its first packet's header before the metadata says how to read one. */
	if (!user->trace->streams.count)
		follow_metadata(rings, user);
	intmap_for_each(entry, &user->streams) {
		struct ust_stream *stream = entry->value;

		if (!user->trace->streams.count)
			stream->complete_ns = now_ns;
		else if (!ended || stream->complete_ns < rings->scope.until_ns)
			ust_stream_refresh(stream, now_ns);
		if (!ust_stream_blocked(stream))
			continue;
		if (now_ns - stream->awaited_ns > DEAD_NS)
			abandon(rings, user, stream);
		else if (now_ns - stream->complete_ns < HOLD_NS)
			complete_ns = MIN(complete_ns, stream->complete_ns);
	}
	if (user->streams.count)
		follow_metadata(rings, user);
	return complete_ns;
}

uint64_t ust_rings_poll(struct ust_rings *rings, uint64_t now_ns)
{
	uint64_t complete_ns = now_ns;

	ust_rings_report(rings);
	find_users(rings, now_ns);
	for (guint i = 0; i < rings->users->len; i++) {
		uint64_t user_ns = poll_user(rings, rings->users->pdata[i], now_ns);

		complete_ns = MIN(complete_ns, user_ns);
	}
	return complete_ns;
}

static void report_failures(struct ust_rings *rings, struct user_rings *user)
{
	intmap_for_each(entry, &user->streams) {
		struct ust_stream *stream = entry->value;

		if (stream->error && stream->mapping.memory) {
			tell_dropped(rings, user, stream->cpu, stream->error);
			mapping_close(&stream->mapping);
			rings->broken = true;
		}
	}
}

void ust_rings_report(struct ust_rings *rings)
{
	for (guint i = 0; i < rings->users->len; i++)
		report_failures(rings, rings->users->pdata[i]);
	if (rings->scope.overwritten && !rings->told_overwritten)
		source_notice(
			rings->host, "ust overrun",
			"UST events were overwritten before they were read, and their number is an estimate; raise --buffer-size or capture fewer");
	if (rings->scope.discarded && !rings->told_discarded)
		source_notice(
			rings->host, "ust discard",
			"LTTng discarded UST events, as it does those that are too large; raise --buffer-size");
	rings->told_overwritten = rings->scope.overwritten;
	rings->told_discarded = rings->scope.discarded;
}

bool ust_rings_broken(const struct ust_rings *rings)
{
	return rings->broken;
}

size_t ust_rings_metadata_bytes(const struct ust_rings *rings)
{
	size_t bytes = 0;

	for (guint i = 0; i < rings->users->len; i++)
		bytes += ((struct user_rings *)rings->users->pdata[i])->metadata->len;
	return bytes;
}

void ust_rings_end(struct ust_rings *rings, uint64_t until_ns)
{
	rings->scope.until_ns = MIN(rings->scope.until_ns, until_ns);
}

static bool is_awaited(const struct ust_stream *stream)
{
	return !stream->error && !stream->abandoned &&
	       stream->complete_ns < stream->scope->until_ns;
}

static bool is_undrained(const struct ust_stream *stream)
{
	return is_awaited(stream) || !stream->idle;
}

static bool any_stream(const struct ust_rings *rings, bool (*test)(const struct ust_stream *))
{
	for (guint i = 0; i < rings->users->len; i++) {
		struct user_rings *user = rings->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			if (test(entry->value))
				return true;
	}
	return false;
}

bool ust_rings_awaiting(const struct ust_rings *rings)
{
	return any_stream(rings, is_awaited);
}

bool ust_rings_drained(const struct ust_rings *rings)
{
	return !any_stream(rings, is_undrained);
}

void ust_rings_abandon(struct ust_rings *rings)
{
	for (guint i = 0; i < rings->users->len; i++) {
		struct user_rings *user = rings->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			if (is_awaited(entry->value) && ust_stream_blocked(entry->value))
				abandon(rings, user, entry->value);
	}
}

struct ust_rings *ust_rings_new(struct source_host *host, struct ust_catalog *catalog,
				const char *folder, uint64_t ring_bytes, uint64_t from_ns)
{
	struct ust_rings *rings = g_new0(struct ust_rings, 1);
	struct stat pid_ns = { 0 };

	stat("/proc/self/ns/pid", &pid_ns);
	rings->host = host;
	rings->catalog = catalog;
	rings->users_folder = g_build_filename(folder, UST_RINGS_FOLDER, "ust", "uid", NULL);
	rings->ring_bytes = ring_bytes;
	rings->by_folder = g_hash_table_new(g_str_hash, g_str_equal);
	rings->users = g_ptr_array_new();
	rings->scope.pid_ns = pid_ns.st_ino;
	rings->scope.from_ns = from_ns;
	rings->scope.until_ns = UINT64_MAX;
	return rings;
}

void ust_rings_free(struct ust_rings *rings)
{
	for (guint i = 0; i < rings->users->len; i++) {
		struct user_rings *user = rings->users->pdata[i];

		intmap_for_each(entry, &user->streams)
			drop_stream(rings, entry->value);
		intmap_clear(&user->streams, NULL);
		close(user->metadata_fd);
		g_byte_array_unref(user->metadata);
		g_free(user->folder);
		g_free(user->user);
		g_free(user);
	}
	g_ptr_array_unref(rings->users);
	g_hash_table_unref(rings->by_folder);
	g_free(rings->users_folder);
	g_free(rings);
}
