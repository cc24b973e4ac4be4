/* SPDX-License-Identifier: MIT */
/* Reads traces from their files with the fast decoder. */
#include <inttypes.h>
#include <sys/stat.h>

#include "ingest/trace/find.h"
#include "ingest/trace/stream_cursor.h"
#include "ingest/trace/reader.h"

#define LISTED_FOLDER_LIMIT 8

/* A lane's place in the tournament. Of events of the same time, an earlier lane's come first. */
struct head {
	uint64_t time_ns;
	uint64_t leaf;
};

#define ENDED_NS (UINT64_MAX - 1)

struct file_reader {
	struct reader reader;
	struct head *tree; /* node i is the earlier of 2i and 2i + 1; the lanes start at `leaves` */
	size_t leaves;
	struct translator *translator;
	struct lane_shared shared;
	GPtrArray *lanes;
	GPtrArray *closed; /* kernel lanes that were their CPU's last, until a later event comes */
	uint64_t total_bytes;
	struct ctf_record record;
	uint32_t open_lanes[CPU_LIMIT];
};

/* The folders of one trace: a session's rotations and snapshots each have a part of it. */
struct group {
	struct ctf_trace *trace;
	GPtrArray *folders;
};

static void free_group(void *data)
{
	struct group *group = data;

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
			lane_complain(&self->shared, path, "is cut short");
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
	struct group *group = trace->has_uuid ? g_hash_table_lookup(by_uuid, uuid) : NULL;

	if (!group) {
		group = g_new0(struct group, 1);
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
			lane_complain(&self->shared, folders->pdata[i], "is left out: %s",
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
		const struct group *group = groups->pdata[i];

		if (trace_is_kernel(group->trace) && count++ < LISTED_FOLDER_LIMIT)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "",
					       (const char *)group->folders->pdata[0]);
	}
	return count <= 1 ||
	       error_set(error, ERROR_FAILED, "there are %u kernel traces; name one of them: %s%s",
			 count, list->str, count > LISTED_FOLDER_LIMIT ? ", ..." : "");
}

/* The same for all the files that a stream was rotated through. */
static char *stream_key(const struct ctf_trace *trace, const struct lane_file *file)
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
	struct lane_file file = { .path = (char *)path };
	struct stat status;
	struct lane *lane;
	char *key;

	if (g_str_has_suffix(path, "/metadata") || stat(path, &status) ||
	    !S_ISREG(status.st_mode) || !status.st_size || !lane_probe(&self->shared, trace, &file))
		return;
	key = stream_key(trace, &file);
	lane = g_hash_table_lookup(by_key, key);
	if (!lane) {
		lane = lane_new(&self->shared, trace);
		g_ptr_array_add(self->lanes, lane);
	}
	g_hash_table_insert(by_key, key, lane);
	file.path = g_strdup(path);
	file.size = status.st_size;
	self->total_bytes += file.size;
	g_array_append_val(lane->files, file);
}

static bool add_lanes(struct file_reader *self, struct group *group, GError **error)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct ctf_trace *trace = g_steal_pointer(&group->trace);

	translator_add(self->translator, trace);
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
	const uint64_t *left = ((const struct lane_file *)a)->first.fields;
	const uint64_t *right = ((const struct lane_file *)b)->first.fields;
	int key = left[CTF_BEGIN_TIME] == right[CTF_BEGIN_TIME] ? CTF_SEQUENCE_NUMBER
								: CTF_BEGIN_TIME;

	return (left[key] > right[key]) - (left[key] < right[key]);
}

/* Only LTTng's packets are known to span all the time for which their CPU was traced. */
static bool spans_its_cpu(const struct lane *lane)
{
	return lane->cpu != EVENT_NO_CPU && !ctf_trace_env(lane->trace, "tracetop_format") &&
	       !g_strcmp0(ctf_trace_env(lane->trace, "tracer_name"), "lttng-modules");
}

/* Which lane is next is beyond guessing, so this takes no branch on it. */
static inline struct head play_matches(struct head *tree, struct head head)
{
	for (size_t node = head.leaf; node > 1; node /= 2) {
		struct head rival = tree[node ^ 1];
		uint64_t loses = -(uint64_t)(rival.time_ns < head.time_ns + node % 2);

		tree[node] = head;
		head.time_ns = MIN(head.time_ns, rival.time_ns);
		head.leaf ^= (head.leaf ^ rival.leaf) & loses;
	}
	return tree[1] = head;
}

static inline struct head head_of(const struct lane *lane, size_t leaf)
{
	return (struct head){ G_UNLIKELY(lane_has_ended(lane)) ? ENDED_NS : lane->time_ns, leaf };
}

static void prime(struct file_reader *self)
{
	uint64_t first_ns = UINT64_MAX;

	for (self->leaves = 1; self->leaves < self->lanes->len;)
		self->leaves *= 2;
	self->tree = g_new(struct head, 2 * self->leaves);
	for (size_t node = 0; node < 2 * self->leaves; node++)
		self->tree[node] = (struct head){ ENDED_NS, self->leaves };
	for (guint i = 0; i < self->lanes->len; i++) {
		struct lane *lane = self->lanes->pdata[i];

		g_array_sort(lane->files, compare_files);
		lane->shift_ns = translator_shift_ns(lane->trace);
		lane_seek(lane);
		if (lane->class)
			first_ns = MIN(first_ns, lane->event_ns);
	}
	for (guint i = 0; i < self->lanes->len; i++) {
		struct lane *lane = self->lanes->pdata[i];

		/* A flight recorder has overwritten more of one CPU's past than of another's. */
		if (spans_its_cpu(lane) && lane->first_ns > first_ns)
			lane_start_late(lane, first_ns);
		if (spans_its_cpu(lane))
			self->open_lanes[lane->cpu]++;
		play_matches(self->tree, head_of(lane, self->leaves + i));
	}
}

static void add_edge(struct file_reader *self, const struct lane *lane, struct mark mark,
		     struct batch *batch)
{
	batch->time_ns = MAX(batch->time_ns, mark.time_ns);
	batch->cpu = lane->cpu;
	translator_gap(self->translator, lane->trace, (enum gap_edge)mark.kind, mark.lost, batch);
}

static void take_mark(struct file_reader *self, struct lane *lane, struct batch *batch)
{
	struct mark mark = lane_take_mark(lane);

	if (mark.kind != MARK_LAST)
		add_edge(self, lane, mark, batch);
	else if (spans_its_cpu(lane) && !--self->open_lanes[lane->cpu])
		g_ptr_array_add(self->closed, lane);
}

/* The trace goes on after these CPUs' streams. */
static void lose_closed(struct file_reader *self, struct batch *batch)
{
	for (guint i = 0; i < self->closed->len; i++) {
		const struct lane *lane = self->closed->pdata[i];

		add_edge(self, lane, (struct mark){ lane->end_ns, 0, MARK_GAP_BEGIN }, batch);
	}
	g_ptr_array_set_size(self->closed, 0);
}

/* Takes what comes next in a lane. Returns whether that is a record, which is left to translate. */
static inline bool take_next(struct file_reader *self, struct lane *lane, struct batch *batch)
{
	if (G_UNLIKELY(lane->marks.length)) {
		take_mark(self, lane, batch);
		return false;
	}
	if (G_UNLIKELY(self->closed->len))
		lose_closed(self, batch);
	if (G_UNLIKELY(!lane_read(lane, &self->record)))
		return false;
	batch->time_ns = lane->time_ns;
	batch->cpu = lane->cpu;
	lane_advance(lane);
	return true;
}

static enum reader_status fill(struct reader *reader, struct batch *batch,
			       GError **error G_GNUC_UNUSED)
{
	struct file_reader *self = (struct file_reader *)reader;

	self->shared.batch = batch;
	if (G_UNLIKELY(!self->tree))
		prime(self);

	void *const *lanes = self->lanes->pdata;
	const size_t leaves = self->leaves;
	struct head *tree = self->tree, next = tree[1];

	while (next.time_ns != ENDED_NS && !batch_is_full(batch)) {
		struct lane *lane = lanes[next.leaf - leaves];
		bool has_record = take_next(self, lane, batch);

		next = play_matches(tree, head_of(lane, next.leaf));
		/* Last, so that the next record is being found while this jump is mispredicted. */
		if (G_LIKELY(has_record))
			translator_record(self->translator, &self->record, batch);
	}
	reader->fraction = (double)self->shared.bytes_done / (double)MAX(self->total_bytes, 1);
	if (next.time_ns != ENDED_NS)
		return READER_MORE;
	if (self->shared.missing_packets)
		reader_tell_missing(self->shared.host, self->shared.missing_packets);
	return READER_ENDED;
}

static void free_reader(struct reader *reader)
{
	struct file_reader *self = (struct file_reader *)reader;

	g_ptr_array_unref(self->lanes);
	g_ptr_array_unref(self->closed);
	translator_free(self->translator);
	g_free(self->tree);
	g_free(self);
}

struct reader *file_reader_open(struct source_host *host, const GPtrArray *folders, GError **error)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
	struct file_reader *self = g_new0(struct file_reader, 1);
	bool opened;

	self->reader = (struct reader){ .fill = fill, .free = free_reader };
	self->shared.host = host;
	self->translator = translator_new(host);
	self->lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
	self->closed = g_ptr_array_new();
	opened = gather(self, folders, groups, error) && check_one_kernel(groups, error);
	for (guint i = 0; opened && i < groups->len; i++)
		opened = add_lanes(self, groups->pdata[i], error);
	if (!opened) {
		free_reader(&self->reader);
		return NULL;
	}
	translator_survey(self->translator);
	return &self->reader;
}
