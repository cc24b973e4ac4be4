/* SPDX-License-Identifier: MIT */
/* Reads traces from their files with src/ctf, and merges their streams by time. */
#include <inttypes.h>
#include <sys/stat.h>

#include "ingest/trace/trace_finder.h"
#include "ingest/trace/stream_cursor.h"
#include "ingest/trace/trace_coverage.h"

#define LISTED_FOLDER_LIMIT 8

/* A node of the tournament tree. Among events of the same time, the lower leaf's come first. */
struct tree_node {
	uint64_t time_ns;
	uint64_t leaf;
};

#define ENDED_NS (UINT64_MAX - 1)

struct file_reader {
	struct trace_reader reader;
	struct tree_node
		*tree; /* node i is the earlier of 2i and 2i + 1; the streams start at `leaves` */
	size_t leaves;
	struct cursor_shared shared;
	GPtrArray *streams;
	GPtrArray *closed; /* streams that were the last of their CPU, and have just ended */
	uint64_t total_bytes;
	bool has_empty_files;
	bool said_uneven;
	struct ctf_record record;
	uint32_t open_streams[CPU_LIMIT];
};

/* The folders of one trace: a session's rotations and snapshots each have a part of it. */
struct trace_group {
	struct ctf_trace *trace;
	GPtrArray *folders;
};

static void free_group(void *data)
{
	struct trace_group *group = data;

	ctf_trace_free(group->trace);
	g_ptr_array_unref(group->folders);
	g_free(group);
}

static struct ctf_trace *read_metadata(struct file_reader *self, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	g_autofree char *text = NULL;
	struct ctf_trace *trace;
	struct stat status;
	size_t size = 0;

	if (!stat(path, &status) && status.st_size > CTF_METADATA_LIMIT)
		size = CTF_METADATA_LIMIT + 1; /* which the parser refuses unread */
	else if (!g_file_get_contents(path, &text, &size, error))
		return NULL;
	trace = ctf_trace_new();
	if (ctf_trace_parse(trace, text, size, error) &&
	    (trace->streams.count ||
	     error_set(error, ERROR_FAILED, "it is cut short, or is not a CTF trace's metadata"))) {
		if (trace->incomplete)
			stream_report_damage(&self->shared, path, "is cut short");
		return trace;
	}
	g_prefix_error(error, "cannot read %s: ", path);
	ctf_trace_free(trace);
	return NULL;
}

static void add_to_group(GPtrArray *groups, GHashTable *by_uuid, struct ctf_trace *trace,
			 char *folder)
{
	g_autoptr(GBytes) uuid = g_bytes_new(trace->uuid, CTF_UUID_SIZE);
	struct trace_group *group = trace->has_uuid ? g_hash_table_lookup(by_uuid, uuid) : NULL;

	if (!group) {
		group = g_new0(struct trace_group, 1);
		group->folders = g_ptr_array_new();
		g_ptr_array_add(groups, group);
		g_hash_table_insert(by_uuid, g_bytes_ref(uuid), group);
	}
	g_ptr_array_add(group->folders, folder);
	/* Metadata only grows, so the fullest describes every part. */
	if (!group->trace || trace->events->len > group->trace->events->len) {
		ctf_trace_free(group->trace);
		group->trace = trace;
	} else {
		ctf_trace_free(trace);
	}
}

static bool gather(struct file_reader *self, const GPtrArray *folders, GPtrArray *groups,
		   GError **error)
{
	g_autoptr(GHashTable) by_uuid = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							      (GDestroyNotify)g_bytes_unref, NULL);

	for (guint i = 0; i < folders->len; i++) {
		g_autoptr(GError) failure = NULL;
		struct ctf_trace *trace = read_metadata(self, folders->pdata[i], &failure);

		if (trace) {
			add_to_group(groups, by_uuid, trace, folders->pdata[i]);
		} else if (error_is(failure, ERROR_UNSUPPORTED) ||
			   (i == folders->len - 1 && !groups->len)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		} else {
			stream_report_damage(&self->shared, folders->pdata[i], "is left out: %s",
					     failure->message);
		}
	}
	return true;
}

/* Two machines' CPUs, or one machine's switches twice, would make every figure wrong. */
static bool check_one_kernel(const GPtrArray *groups, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);
	unsigned int count = 0;

	for (guint i = 0; i < groups->len; i++) {
		const struct trace_group *group = groups->pdata[i];

		if (trace_is_kernel(group->trace) && count++ < LISTED_FOLDER_LIMIT)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "",
					       (const char *)group->folders->pdata[0]);
	}
	return count <= 1 ||
	       error_set(error, ERROR_FAILED, "there are %u kernel traces; name one of them: %s%s",
			 count, list->str, count > LISTED_FOLDER_LIMIT ? ", ..." : "");
}

/* The same for all the files that a stream was rotated through. */
static char *stream_key(const struct ctf_trace *trace, const struct stream_file *file)
{
	const struct ctf_packet *first = &file->first;
	const char *tracer = ctf_trace_env(trace, "tracer_name") ?: "";

	if (!ctf_packet_has(first, CTF_INSTANCE_ID) &&
	    !(g_str_has_prefix(tracer, "lttng") && ctf_packet_has(first, CTF_CPU_ID)))
		return g_strdup(file->path);
	return g_strdup_printf("%" PRIu64 " %" PRIu64 " %" PRIu64, first->stream->id,
			       first->fields[CTF_INSTANCE_ID], first->fields[CTF_CPU_ID]);
}

static void add_file(struct file_reader *self, const struct ctf_trace *trace, GHashTable *by_key,
		     const char *path)
{
	struct stream_file file = { .path = (char *)path };
	struct stat status;
	struct stream_cursor *stream;
	char *key;

	if (g_str_has_suffix(path, "/metadata") || stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	self->has_empty_files |= !status.st_size;
	if (!status.st_size || !stream_file_probe(&self->shared, trace, &file))
		return;
	key = stream_key(trace, &file);
	stream = g_hash_table_lookup(by_key, key);
	if (!stream) {
		stream = stream_cursor_new(&self->shared, trace);
		g_ptr_array_add(self->streams, stream);
	}
	g_hash_table_insert(by_key, key, stream);
	file.path = g_strdup(path);
	file.size = status.st_size;
	self->total_bytes += file.size;
	g_array_append_val(stream->files, file);
}

static bool add_streams(struct file_reader *self, struct trace_group *group, GError **error)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct ctf_trace *trace = g_steal_pointer(&group->trace);

	translator_add(self->reader.translator, trace);
	for (guint i = 0; i < group->folders->len; i++) {
		g_autoptr(GPtrArray) paths = find_entries(group->folders->pdata[i], error);

		if (!paths)
			return false;
		for (guint j = 0; j < paths->len; j++)
			add_file(self, trace, by_key, paths->pdata[j]);
	}
	return true;
}

static int compare_files(const void *a, const void *b)
{
	const uint64_t *left = ((const struct stream_file *)a)->first.fields;
	const uint64_t *right = ((const struct stream_file *)b)->first.fields;
	int key = left[CTF_BEGIN_TIME] == right[CTF_BEGIN_TIME] ? CTF_SEQUENCE_NUMBER
								: CTF_BEGIN_TIME;

	return (left[key] > right[key]) - (left[key] < right[key]);
}

/* Only LTTng's packets are known to span all the time for which their CPU was traced. */
static bool covers_cpu_time(const struct stream_cursor *stream)
{
	return stream->cpu != EVENT_NO_CPU && !ctf_trace_env(stream->trace, "tracetop_format") &&
	       !g_strcmp0(ctf_trace_env(stream->trace, "tracer_name"), "lttng-modules");
}

/* Which stream comes next cannot be predicted, so this does not branch on it. */
static inline struct tree_node update_tree(struct tree_node *tree, struct tree_node head)
{
	for (size_t node = head.leaf; node > 1; node /= 2) {
		struct tree_node sibling = tree[node ^ 1];
		uint64_t loses = -(uint64_t)(sibling.time_ns < head.time_ns + node % 2);

		tree[node] = head;
		head.time_ns = MIN(head.time_ns, sibling.time_ns);
		head.leaf ^= (head.leaf ^ sibling.leaf) & loses;
	}
	return tree[1] = head;
}

static inline struct tree_node leaf_of(const struct stream_cursor *stream, size_t leaf)
{
	return (struct tree_node){ G_UNLIKELY(stream_cursor_has_ended(stream)) ? ENDED_NS
									       : stream->time_ns,
				   leaf };
}

static void report_uneven(struct file_reader *self, const struct stream_cursor *stream,
			  uint16_t cpu, const char *how)
{
	g_autofree char *name = g_path_get_basename(stream->reader.path);

	if (!self->said_uneven)
		source_notice(
			self->shared.host, "uneven",
			"CPU %u's stream %s %s; where a stream is absent, its CPU is unknown, and so are waits and sleeps",
			cpu, how, name);
	self->said_uneven = true;
}

/*
 * LTTng gives every channel a stream for each CPU. An old version leaves one with no events as an
 * empty file, which does not say whose it is.
 */
static void lose_absent_streams(struct file_reader *self, struct trace_batch *batch)
{
	struct intmap channels = { 0 }, present = { 0 };

	for (guint i = 0; i < self->streams->len && !self->has_empty_files; i++) {
		struct stream_cursor *stream = self->streams->pdata[i];

		if (covers_cpu_time(stream)) {
			intmap_put(&channels, stream->stream_class->id, stream);
			intmap_put(&present, stream->stream_class->id * CPU_LIMIT + stream->cpu,
				   stream);
		}
	}
	intmap_for_each(channel, &channels) {
		const struct stream_cursor *other = channel->value;

		for (batch->cpu = 0; batch->cpu < CPU_LIMIT; batch->cpu++) {
			if (!self->open_streams[batch->cpu] ||
			    intmap_get(&present, channel->key * CPU_LIMIT + batch->cpu))
				continue;
			report_uneven(self, other, batch->cpu, "is missing from the channel of");
			translator_gap(self->reader.translator, other->trace, GAP_BEGIN, 0, batch);
		}
	}
	intmap_clear(&channels, NULL);
	intmap_clear(&present, NULL);
}

static void start_streams(struct file_reader *self, struct trace_batch *batch)
{
	uint64_t first_ns = UINT64_MAX;

	for (self->leaves = 1; self->leaves < self->streams->len;)
		self->leaves *= 2;
	self->tree = g_new(struct tree_node, 2 * self->leaves);
	for (size_t node = 0; node < 2 * self->leaves; node++)
		self->tree[node] = (struct tree_node){ ENDED_NS, self->leaves };
	for (guint i = 0; i < self->streams->len; i++) {
		struct stream_cursor *stream = self->streams->pdata[i];

		g_array_sort(stream->files, compare_files);
		stream->shift_ns = translator_shift_ns(stream->trace);
		stream_cursor_seek(stream);
		if (stream->class)
			first_ns = MIN(first_ns, stream->event_ns);
	}
	for (guint i = 0; i < self->streams->len; i++) {
		struct stream_cursor *stream = self->streams->pdata[i];

		/* A flight recorder has overwritten more of one CPU's past than of another's. */
		if (covers_cpu_time(stream) && stream->first_ns > first_ns) {
			report_uneven(self, stream, stream->cpu, "starts late, in");
			stream_cursor_start_late(stream, first_ns);
		}
		coverage_add_stream(&self->reader, stream->trace, stream->cpu);
		if (covers_cpu_time(stream))
			self->open_streams[stream->cpu]++;
		update_tree(self->tree, leaf_of(stream, self->leaves + i));
	}
	if (first_ns != UINT64_MAX) {
		batch->time_ns = MIN(first_ns, self->tree[1].time_ns);
		lose_absent_streams(self, batch);
	}
}

static void add_edge(struct file_reader *self, const struct stream_cursor *stream,
		     struct stream_mark mark, struct trace_batch *batch)
{
	batch->time_ns = MAX(batch->time_ns, mark.time_ns);
	batch->cpu = stream->cpu;
	translator_gap(self->reader.translator, stream->trace, (enum gap_edge)mark.kind, mark.lost,
		       batch);
}

static void take_mark(struct file_reader *self, struct stream_cursor *stream,
		      struct trace_batch *batch)
{
	struct stream_mark mark = stream_cursor_take_mark(stream);

	if (mark.kind != STREAM_END)
		add_edge(self, stream, mark, batch);
	else if (covers_cpu_time(stream) && !--self->open_streams[stream->cpu])
		g_ptr_array_add(self->closed, stream);
}

/* The trace goes on after these streams' end, so their CPUs' events are missing from there. */
static void lose_closed(struct file_reader *self, struct trace_batch *batch)
{
	for (guint i = 0; i < self->closed->len; i++) {
		const struct stream_cursor *stream = self->closed->pdata[i];

		report_uneven(self, stream, stream->cpu, "ends early, after");
		add_edge(self, stream, (struct stream_mark){ stream->end_ns, 0, STREAM_GAP_BEGIN },
			 batch);
	}
	g_ptr_array_set_size(self->closed, 0);
}

/* Takes what comes next in a stream. Returns whether that is a record, which is left to translate.
 */
static inline bool take_next(struct file_reader *self, struct stream_cursor *stream,
			     struct trace_batch *batch)
{
	if (G_UNLIKELY(stream->marks.length)) {
		take_mark(self, stream, batch);
		return false;
	}
	if (G_UNLIKELY(self->closed->len) &&
	    stream->time_ns > ((const struct stream_cursor *)self->closed->pdata[0])->end_ns)
		lose_closed(self, batch);
	if (G_UNLIKELY(!stream_cursor_read(stream, &self->record)))
		return false;
	batch->time_ns = stream->time_ns;
	batch->cpu = stream->cpu;
	stream_cursor_advance(stream);
	return true;
}

static enum reader_status fill(struct trace_reader *reader, struct trace_batch *batch,
			       GError **error G_GNUC_UNUSED)
{
	struct file_reader *self = (struct file_reader *)reader;

	self->shared.buffer = batch->buffer;
	if (G_UNLIKELY(!self->tree))
		start_streams(self, batch);

	void *const *streams = self->streams->pdata;
	const size_t leaves = self->leaves;
	const struct event_buffer *buffer = batch->buffer;
	const struct batch_limits limits = batch_limits_of(batch);
	struct tree_node *tree = self->tree, next = tree[1];

	while (next.time_ns != ENDED_NS && !batch_is_full(buffer, limits)) {
		struct stream_cursor *stream = streams[next.leaf - leaves];
		bool has_record = take_next(self, stream, batch);

		next = update_tree(tree, leaf_of(stream, next.leaf));
		/* This indirect call often mispredicts. Making it last overlaps that with the
		 * merge. */
		if (G_LIKELY(has_record))
			translator_record(self->reader.translator, &self->record, batch);
	}
	reader->fraction = (double)self->shared.bytes_done / (double)MAX(self->total_bytes, 1);
	if (next.time_ns != ENDED_NS)
		return READER_MORE;
	stream_report_totals(&self->shared);
	if (self->shared.missing_packets)
		reader_report_missing_packets(self->shared.host, self->shared.missing_packets);
	return READER_ENDED;
}

static void free_reader(struct trace_reader *reader)
{
	struct file_reader *self = (struct file_reader *)reader;

	g_ptr_array_unref(self->streams);
	g_ptr_array_unref(self->closed);
	translator_free(self->reader.translator);
	g_free(self->tree);
	g_free(self);
}

struct trace_reader *file_reader_open(struct source_host *host, const GPtrArray *folders,
				      GError **error)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
	struct file_reader *self = g_new0(struct file_reader, 1);
	bool opened;

	self->reader = (struct trace_reader){ .fill = fill, .free = free_reader };
	self->shared.host = host;
	self->shared.translator = self->reader.translator = translator_new(host);
	self->streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_cursor_free);
	self->closed = g_ptr_array_new();
	opened = gather(self, folders, groups, error) && check_one_kernel(groups, error);
	for (guint i = 0; opened && i < groups->len; i++)
		opened = add_streams(self, groups->pdata[i], error);
	if (!opened) {
		free_reader(&self->reader);
		return NULL;
	}
	translator_scan_classes(self->reader.translator);
	return &self->reader;
}
