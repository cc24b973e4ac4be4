/* SPDX-License-Identifier: MIT */
/* Plays recordings as one stream, in the very order in which their events were recorded. */
#include "export/record/recorder.h"

#include <string.h>

#include "base/syscalls.h"
#include "ingest/trace/fd_tracker.h"
#include "ingest/trace/readahead.h"
#include "ingest/trace/stream_reader.h"
#include "ingest/trace/recording_finder.h"

#define ENDS_EARLY "ends early"

enum cpu_state {
	CPU_ABSENT,
	CPU_ONLINE,
	CPU_LOSING,
};

/* The memory of one parcel. */
struct tray {
	GArray *edited; /* a batch that could not go as it was */
	struct batch batch;
};

/* Until the input has ended, all below `ahead` is the reading thread's, as are the host's event
 * ids. */
struct replay {
	struct source source;
	struct readahead *readahead;
	GPtrArray *recordings;
	/* All that have been played, since payloads may be decoded until the source closes. */
	GPtrArray *catalogs;
	GError *failure;
	uint64_t total_bytes;
	uint64_t played_bytes; /* in earlier segments */

	const struct recording *recording;
	guint next_file;
	GArray *reels; /* of the segment */
	uint32_t next_number; /* of the event that would follow the last without a gap */
	uint32_t missing; /* events that were skipped since the last */
	bool scene_is_news;
	bool end_seen; /* in this recording */
	bool resuming; /* the next event ends a gap */

	struct fd_tracker *fds; /* only for a recording that has tracetop_fd events */
	struct syscall_traits syscalls[SYSCALL_ID_LIMIT];

	bool begun;
	uint64_t last_ns;
	uint8_t cpus[CPU_LIMIT];
	struct tray *tray; /* that is being filled */
	struct tray *trays[READAHEAD_SLOTS];
};

static struct reel *reel_at(const struct replay *replay, guint index)
{
	return &g_array_index(replay->reels, struct reel, index);
}

static void add_note(struct replay *replay, enum event_type type, uint16_t cpu, uint64_t time_ns,
		     uint64_t value)
{
	struct event event = { .time_ns = time_ns,
			       .type = type,
			       .flags = EVENT_UNCOUNTED,
			       .cpu = cpu,
			       .value = value };

	g_array_append_val(replay->tray->edited, event);
	if (replay->fds)
		fd_tracker_follow(replay->fds, &event);
}

static uint32_t handle_of(struct replay *replay, const struct event *entry, int8_t arg)
{
	struct event event = { entry->time_ns, EVENT_FILE, EVENT_UNCOUNTED, entry->cpu, .name = 0 };
	const struct traced_file *file = NULL;

	if (arg < 0)
		return 0;
	event.file.handle =
		fd_tracker_handle(replay->fds, entry->cpu, entry->call.args[arg], &file);
	if (file) {
		event.file.kind = file->kind;
		event.file.path = g_strdup(file->path);
		g_ptr_array_add(replay->tray->batch.spent, (char *)event.file.path);
		g_array_append_val(replay->tray->edited, event);
	}
	return event.file.handle;
}

static void follow_fds(struct replay *replay, struct event *event)
{
	if (event->type == EVENT_FD) {
		struct fd_change change = { event->fd.op,  event->fd.kind, event->fd.cloexec,
					    event->fd.pid, event->fd.fd,   event->fd.other,
					    event->fd.path };

		fd_tracker_change(replay->fds, event->cpu, &change);
	} else if (event->type == EVENT_NAME && event->naming.space == NAME_SYSCALL) {
		replay->syscalls[event->naming.id] = syscall_traits_of(event->naming.text);
	} else if (event->type == EVENT_SYSCALL_ENTER && event->call.has_args &&
		   event->call.id < SYSCALL_ID_LIMIT && !event->call.in_file &&
		   !event->call.out_file) {
		const struct syscall_traits *traits = &replay->syscalls[event->call.id];

		event->call.in_file = handle_of(replay, event, traits->in_arg);
		event->call.out_file = handle_of(replay, event, traits->out_arg);
	} else {
		fd_tracker_follow(replay->fds, event);
	}
}

static void begin_loss(struct replay *replay, uint16_t cpu)
{
	if (replay->cpus[cpu] != CPU_ONLINE)
		return;
	replay->cpus[cpu] = CPU_LOSING;
	add_note(replay, EVENT_LOSS_BEGIN, cpu, replay->last_ns, 0);
}

/* Nothing is known of the time between two recordings, or after a disk was full. */
static void bridge_gap(struct replay *replay, uint64_t time_ns)
{
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		begin_loss(replay, cpu);
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (replay->cpus[cpu] != CPU_LOSING)
			continue;
		replay->cpus[cpu] = CPU_ONLINE;
		add_note(replay, EVENT_LOSS_END, cpu, time_ns, 0);
	}
	replay->resuming = false;
}

static void tell_damage(struct replay *replay, struct reel *reel)
{
	if (reel->damage)
		source_notice(replay->source.host, reel->path, "%s %s; the rest of it is left out",
			      reel->path, reel->damage);
}

/* Events before this time are missing: they were in the files that have already ended. */
static void mark_missing(struct replay *replay, uint64_t time_ns)
{
	bool explained = false;

	for (guint i = 0; i < replay->reels->len; i++) {
		struct reel *reel = reel_at(replay, i);

		if (!reel->ended || reel->time_ns > time_ns ||
		    (!reel->damage && reel->end_ns > time_ns))
			continue;
		if (!reel->damage && replay->recording->env.closed)
			reel->damage = ENDS_EARLY;
		explained = true;
		begin_loss(replay, reel->cpu);
		/* The mark was in this one. */
		if (!reel->cpu && !replay->begun) {
			add_note(replay, EVENT_BEGIN, EVENT_NO_CPU, replay->last_ns, 0);
			replay->begun = true;
		}
	}
	if (!explained && replay->missing)
		source_notice(replay->source.host, "replay", "%s lacks some of its events",
			      replay->recording->path);
	add_note(replay, EVENT_DROPPED, EVENT_NO_CPU, replay->last_ns, replay->missing);
	replay->missing = 0;
}

/* Returns whether the event is to be played. */
static bool inspect(struct replay *replay, const struct event *event)
{
	struct source_host *host = replay->source.host;
	bool begun = replay->begun;

	switch (event->type) {
	case EVENT_BEGIN:
		replay->begun = true;
		return !begun;
	case EVENT_END:
		replay->end_seen = true;
		return replay->catalogs->len == replay->recordings->len;
	case EVENT_NAME:
		if (event->naming.space == NAME_EVENT)
			host->last_event_id = MAX(host->last_event_id, event->naming.id);
		return true;
	case EVENT_CPU:
	case EVENT_LOSS_END:
	case EVENT_LOSS_BEGIN:
		if (event->cpu == EVENT_NO_CPU)
			return false;
		replay->cpus[event->cpu] =
			event->type == EVENT_LOSS_BEGIN ? CPU_LOSING : CPU_ONLINE;
		if (event->type == EVENT_CPU && !event->value)
			replay->cpus[event->cpu] = CPU_ABSENT;
		return true;
	default:
		return true;
	}
}

static void edit_batch(struct replay *replay)
{
	struct batch *batch = &replay->tray->batch;

	for (uint32_t slot = 0; slot < BATCH_EVENTS; slot++) {
		struct event *event = &batch->events[slot];

		if (batch->slots[slot] == SLOT_EMPTY)
			continue;
		replay->last_ns = replay->last_ns ? replay->last_ns : event->time_ns;
		replay->missing += batch->first + slot - replay->next_number;
		replay->next_number = batch->first + slot + 1;
		if (replay->resuming)
			bridge_gap(replay, event->time_ns);
		if (replay->missing)
			mark_missing(replay, event->time_ns);
		if ((batch->slots[slot] != SLOT_SCENE || replay->scene_is_news) &&
		    inspect(replay, event)) {
			if (replay->fds)
				follow_fds(replay, event);
			if (event->type != EVENT_FD)
				g_array_append_vals(replay->tray->edited, event, 1);
		}
		replay->last_ns = event->time_ns;
	}
}

/* The lowest number that a reel has next, counting from `from`. False if all have ended. */
static bool find_first(struct replay *replay, uint32_t from, uint32_t *first)
{
	bool found = false;

	for (guint i = 0; i < replay->reels->len; i++) {
		uint32_t number;

		if (reel_peek(reel_at(replay, i), &replay->tray->batch, &number) &&
		    (!found || number - from < *first - from)) {
			*first = number;
			found = true;
		}
	}
	return found;
}

/* A file that is cut between packets, and had the last events, leaves no hole to notice. */
static void check_end(struct replay *replay)
{
	const struct recording *recording = replay->recording;

	if (replay->reels->len && replay->next_file == recording->files->len &&
	    recording->env.closed && !replay->end_seen && !reel_at(replay, 0)->damage)
		reel_at(replay, 0)->damage = ENDS_EARLY;
}

static void close_segment(struct replay *replay)
{
	for (guint i = 0; i < replay->reels->len; i++) {
		tell_damage(replay, reel_at(replay, i));
		replay->played_bytes += reel_at(replay, i)->offset;
		reel_clear(reel_at(replay, i), &replay->tray->batch);
	}
	g_array_set_size(replay->reels, 0);
}

static bool open_recording(struct replay *replay)
{
	struct catalog *catalog;

	if (replay->failure || replay->catalogs->len == replay->recordings->len)
		return false;
	catalog = recording_read_catalog(replay->recordings->pdata[replay->catalogs->len],
					 &replay->failure);
	if (!catalog)
		return false;
	replay->recording = replay->recordings->pdata[replay->catalogs->len];
	replay->next_file = 0;
	replay->end_seen = false;
	g_ptr_array_add(replay->catalogs, catalog);
	for (uint32_t id = 0; id < catalog_size(catalog) && !replay->fds; id++)
		if (catalog_classes(catalog)[id]->layout == LAYOUT_FD)
			replay->fds = fd_tracker_new();
	if (replay->recording->lost_file)
		source_notice(replay->source.host, replay->recording->lost_file,
			      "%s is missing, so the other files of its segment are left out",
			      replay->recording->lost_file);
	if (!replay->recording->env.closed)
		source_notice(replay->source.host, "unclosed",
			      "%s was not closed, so it may lack its last moments",
			      replay->recording->path);
	return true;
}

static bool open_segment(struct replay *replay)
{
	const GArray *files;
	bool is_first;
	uint32_t first;

	if (replay->next_file == replay->recording->files->len && !open_recording(replay))
		return false;
	files = replay->recording->files;
	is_first = !replay->next_file;
	do {
		const struct stream_file *file =
			&g_array_index(files, struct stream_file, replay->next_file++);
		struct reel reel;

		reel_init(&reel, recording_file_path(replay->recording, file), file->cpu);
		g_array_append_val(replay->reels, reel);
	} while (replay->next_file < files->len &&
		 g_array_index(files, struct stream_file, replay->next_file).cpu);

	/* Its first events are near each other in number, wherever the count has wrapped to. */
	if (!find_first(replay, 0, &first) || !find_first(replay, first - INT32_MAX, &first))
		return true;
	replay->scene_is_news = is_first || first != replay->next_number;
	replay->resuming |= replay->scene_is_news;
	replay->next_number = first;
	return true;
}

static void fill_batch(struct replay *replay)
{
	const struct catalog *catalog = replay->catalogs->pdata[replay->catalogs->len - 1];
	struct batch *batch = &replay->tray->batch;

	batch->classes = catalog_classes(catalog);
	batch->class_count = catalog_size(catalog);
	batch->count = batch->special_count = 0;
	memset(batch->slots, SLOT_EMPTY, sizeof(batch->slots));
	for (guint i = 0; i < replay->reels->len; i++)
		reel_fill(reel_at(replay, i), batch);
}

static struct tray *tray_new(void)
{
	struct tray *tray = g_new(struct tray, 1);

	tray->batch.spent_bytes = 0;
	tray->edited = g_array_new(FALSE, FALSE, sizeof(struct event));
	tray->batch.spent = g_ptr_array_new_with_free_func(g_free);
	return tray;
}

static void tray_free(struct tray *tray)
{
	if (!tray)
		return;
	g_array_unref(tray->edited);
	g_ptr_array_unref(tray->batch.spent);
	g_free(tray);
}

static double fraction_read(const struct replay *replay)
{
	uint64_t bytes = replay->played_bytes;

	for (guint i = 0; i < replay->reels->len; i++)
		bytes += reel_at(replay, i)->offset;
	return (double)bytes / (double)MAX(replay->total_bytes, 1);
}

/* Returns how many events there are to play. */
static uint32_t play_batch(struct replay *replay, struct event **events)
{
	struct batch *batch = &replay->tray->batch;
	GArray *edited = replay->tray->edited;

	fill_batch(replay);
	if (G_LIKELY(batch->count == BATCH_EVENTS && !batch->special_count && !replay->resuming &&
		     !replay->fds && batch->first == replay->next_number)) {
		replay->next_number += BATCH_EVENTS;
		replay->last_ns = batch->events[BATCH_EVENTS - 1].time_ns;
		*events = batch->events;
		return BATCH_EVENTS;
	}
	g_array_set_size(edited, 0);
	edit_batch(replay);
	*events = (struct event *)edited->data;
	return edited->len;
}

static struct parcel read_parcel(void *context, uint32_t slot)
{
	struct replay *replay = context;
	struct parcel parcel = { 0 };

	if (!replay->trays[slot])
		replay->trays[slot] = tray_new();
	replay->tray = replay->trays[slot];

	struct batch *batch = &replay->tray->batch;

	g_ptr_array_set_size(batch->spent, 0);
	batch->spent_bytes = 0;
	if (find_first(replay, replay->next_number, &batch->first)) {
		parcel.count = play_batch(replay, &parcel.events);
	} else {
		check_end(replay);
		close_segment(replay);
		parcel.last = !open_segment(replay);
	}
	parcel.held_bytes = batch->spent_bytes;
	parcel.fraction = fraction_read(replay);
	return parcel;
}

static bool replay_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error)
{
	struct replay *replay = (struct replay *)source;

	(void)now_ns;
	if (readahead_has_ended(replay->readahead) && replay->failure) {
		g_propagate_error(error, g_error_copy(replay->failure));
		return false;
	}
	progress->ended = true;
	progress->has_begin = true;
	progress->fraction = readahead_fraction(replay->readahead);
	return true;
}

static void replay_close(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	readahead_free(replay->readahead);
	close_segment(replay);
	g_array_unref(replay->reels);
	for (uint32_t slot = 0; slot < READAHEAD_SLOTS; slot++)
		tray_free(replay->trays[slot]);
	g_ptr_array_unref(replay->catalogs);
	g_ptr_array_unref(replay->recordings);
	fd_tracker_free(replay->fds);
	g_clear_error(&replay->failure);
	g_free(replay);
}

static const struct source_ops replay_ops = {
	.name = "ctf",
	.recorded = true,
	.seekable = true,
	.poll = replay_poll,
	.close = replay_close,
};

static void free_catalog(void *catalog)
{
	catalog_free(catalog);
}

struct source *replay_source_open(struct source_host *host, GError **error)
{
	GPtrArray *recordings = host->config->input ? shelf_find(host->config->input, error) : NULL;
	struct replay *replay;

	if (!recordings)
		return NULL;
	replay = g_new0(struct replay, 1);
	replay->source = (struct source){ &replay_ops, host };
	replay->recordings = recordings;
	replay->catalogs = g_ptr_array_new_with_free_func(free_catalog);
	replay->reels = g_array_new(FALSE, FALSE, sizeof(struct reel));
	replay->tray = replay->trays[0] = tray_new();
	for (guint i = 0; i < recordings->len; i++) {
		const GArray *files = ((struct recording *)recordings->pdata[i])->files;

		for (guint j = 0; j < files->len; j++)
			replay->total_bytes += g_array_index(files, struct stream_file, j).bytes;
	}
	replay->readahead = readahead_new(host->merge, read_parcel, replay);
	if (open_recording(replay))
		return &replay->source;
	g_propagate_error(error, g_steal_pointer(&replay->failure));
	replay_close(&replay->source);
	return NULL;
}
