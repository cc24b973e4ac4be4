/* SPDX-License-Identifier: MIT */
#include "export/record/record_job.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/units.h"
#include "export/record/encoder.h"
#include "event/recording_format.h"

#define FLUSH_EVERY_NS (250 * NS_PER_MS)
#define RETRY_FIRST_NS NS_PER_S
#define RETRY_LAST_NS (60 * NS_PER_S)

enum flow {
	FLOW_UNSTARTED,
	FLOW_WRITING,
	FLOW_GAP, /* the history left it behind, and a loss has begun */
	FLOW_FAILED, /* until `retry_ns` */
};

struct take {
	struct studio *studio;
	enum take_kind kind;
	uint64_t from_ns;
	_Atomic uint64_t until_ns;
	uint64_t linger_ns;

	struct cursor cursor;
	struct scene *scene; /* as it is at the cursor */
	uint64_t now_ns; /* the time there */
	uint64_t counted; /* the events before it */
	uint64_t counted_safe; /* of those, the ones that are written or are not to be */

	struct store *own_store;
	struct encoder *encoder;
	enum flow flow;
	uint8_t marks; /* for the events that it makes up */
	bool ended;
	bool lingered; /* it is behind for that reason, and not for a slow disk */
	uint64_t first_ns;
	uint64_t flush_ns; /* this and the next are on the writer's clock */
	uint64_t retry_ns;
	uint64_t backoff_ns;
};

struct take *take_new(struct studio *studio, enum take_kind kind, uint64_t from_ns,
		      uint64_t until_ns, uint64_t linger_ns)
{
	struct take *take = g_new0(struct take, 1);

	take->studio = studio;
	take->kind = kind;
	take->from_ns = from_ns;
	atomic_init(&take->until_ns, until_ns);
	take->linger_ns = linger_ns;
	take->backoff_ns = RETRY_FIRST_NS;
	history_hold(studio->history, &take->cursor);
	return take;
}

void take_free(struct take *take)
{
	history_release(take->studio->history, &take->cursor);
	encoder_free(take->encoder);
	store_close(take->own_store);
	scene_free(take->scene);
	g_free(take);
}

void take_extend(struct take *take, uint64_t until_ns)
{
	atomic_store(&take->until_ns, until_ns);
}

static G_GNUC_PRINTF(3, 4) void report(struct take *take, bool flaw, const char *format, ...)
{
	const char *topic = flaw ? "record" : "stall";
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	take->studio->report(take->studio, take->kind == TAKE_SAVE ? "save" : topic, text,
			     flaw && take->kind != TAKE_SAVE);
}

static char *folder_name(const struct take *take)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	if (take->kind == TAKE_ALL)
		return NULL;
	return g_date_time_format(now, take->kind == TAKE_SAVE ? "tracetop-%Y%m%d-%H%M%S"
							       : STORE_STALL_PREFIX
					       "%Y%m%d-%H%M%S");
}

static struct store *store_of(const struct take *take)
{
	return take->kind == TAKE_SAVE ? take->own_store : take->studio->store;
}

bool take_prepare(struct take *take, GError **error)
{
	g_autofree char *name = folder_name(take);
	struct folder *folder;

	if (take->kind == TAKE_SAVE && !take->own_store) {
		g_autofree char *here = g_get_current_dir();

		take->own_store = store_open(here, UINT64_MAX, false, error);
		if (!take->own_store)
			return false;
	}
	folder = folder_open(store_of(take), name, error);
	take->encoder = folder ? encoder_new(folder, take->studio->run, error) : NULL;
	return take->encoder;
}

static void fail(struct take *take, const GError *error)
{
	take->flow = FLOW_FAILED;
	take->retry_ns = take->kind == TAKE_SAVE ? UINT64_MAX : clock_now_ns() + take->backoff_ns;
	take->backoff_ns = MIN(2 * take->backoff_ns, RETRY_LAST_NS);
	report(take, true, "%s; %s", error->message,
	       take->kind == TAKE_SAVE ? "the last seconds were not saved whole"
				       : "events are missing from the recording");
}

static void check(struct take *take)
{
	if (take->flow != FLOW_FAILED && encoder_failure(take->encoder))
		fail(take, encoder_failure(take->encoder));
}

static void write_made_up(void *context, const struct event *events, uint32_t count)
{
	struct take *take = context;

	for (uint32_t i = 0; i < count; i++)
		encoder_write(take->encoder, take->scene, &events[i], take->marks);
}

static void write_note(struct take *take, enum event_type type, uint64_t value)
{
	struct event event = { .time_ns = take->now_ns,
			       .type = type,
			       .flags = EVENT_UNCOUNTED,
			       .cpu = EVENT_NO_CPU,
			       .value = value };

	write_made_up(take, &event, 1);
}

static void write_scene(struct take *take, uint8_t marks)
{
	take->marks = marks;
	scene_tell(take->scene, take->now_ns, write_made_up, take);
	if (scene_has_begun(take->scene))
		write_note(take, EVENT_BEGIN, 0);
	take->marks = 0;
}

static void start_segment(struct take *take)
{
	encoder_start_segment(take->encoder, take->now_ns);
	write_scene(take, MARK_SCENE);
	encoder_end_scene(take->encoder);
}

static void flush(struct take *take, uint64_t time_ns)
{
	take->flush_ns = clock_now_ns() + FLUSH_EVERY_NS;
	if (take->flow != FLOW_WRITING && take->flow != FLOW_GAP)
		return;
	encoder_flush(take->encoder, take->scene, time_ns);
	check(take);
	if (take->flow == FLOW_WRITING)
		take->counted_safe = take->counted;
}

static void account_for_missed(struct take *take)
{
	uint64_t missed = take->counted - take->counted_safe;

	if (missed)
		write_note(take, EVENT_DROPPED, missed);
	take->counted_safe = take->counted;
}

static void end_gap(struct take *take)
{
	if (!take->lingered)
		report(take, true,
		       "the disk is too slow for %s: %" PRIu64
		       " events are missing, and marked as lost",
		       encoder_path(take->encoder), take->counted - take->counted_safe);
	scene_tell_cpus(take->scene, EVENT_LOSS_END, take->now_ns, write_made_up, take);
	account_for_missed(take);
}

/* Gets the events flowing, if it can, for one at `time_ns`. */
static void resume(struct take *take, uint64_t time_ns)
{
	g_autoptr(GError) error = NULL;

	if (take->flow == FLOW_GAP) {
		end_gap(take);
		write_scene(take, 0);
	} else if (take->encoder || take_prepare(take, &error)) {
		/* Before the capture has begun there is no time to account for. */
		take->now_ns =
			scene_has_begun(take->scene) ? MAX(take->now_ns, take->from_ns) : time_ns;
		take->first_ns = take->first_ns ?: take->now_ns;
		start_segment(take);
		account_for_missed(take);
	} else {
		fail(take, error);
		return;
	}
	take->flow = FLOW_WRITING;
}

static void write_event(struct take *take, const struct event *event)
{
	if (G_UNLIKELY(take->flow != FLOW_WRITING)) {
		if (take->flow != FLOW_FAILED)
			resume(take, event->time_ns);
	} else if (G_UNLIKELY(encoder_segment_is_full(take->encoder))) {
		flush(take, take->now_ns);
		if (take->flow == FLOW_WRITING)
			start_segment(take);
	}
	if (take->flow == FLOW_WRITING)
		encoder_write(take->encoder, take->scene, event, 0);
	take->ended |= event->type == EVENT_END;
}

static void jump(struct take *take, struct scene *scene, uint64_t until_ns)
{
	const struct chunk *chunk = take->cursor.chunk;

	if (take->flow == FLOW_WRITING && take->now_ns < until_ns) {
		scene_tell_cpus(take->scene, EVENT_LOSS_BEGIN, take->now_ns, write_made_up, take);
		take->counted_safe = take->counted;
		take->flow = FLOW_GAP;
	}
	scene_free(take->scene);
	take->scene = scene;
	take->counted = chunk->counted_before;
	take->now_ns = MAX(take->now_ns, chunk->base_ns);
	if (take->flow == FLOW_UNSTARTED && take->kind != TAKE_ALL)
		take->counted_safe = take->counted;
}

/*
 * What is told while the sources are still being opened is left to the first scene. Other readers
 * would take the time since then for part of the trace.
 */
static bool is_preamble(const struct take *take, const struct event *event)
{
	return take->flow == FLOW_UNSTARTED && !scene_has_begun(take->scene) && !event->name &&
	       event->flags & EVENT_UNCOUNTED &&
	       (event->type == EVENT_NAME || event->type == EVENT_CPU ||
		event->type == EVENT_STEAL);
}

/* Returns the time of the event at which it stopped, or 0 if it got to the end. */
static uint64_t copy_events(struct take *take, uint32_t end, uint64_t until_ns)
{
	struct cursor *cursor = &take->cursor;
	struct event event;

	while (cursor->offset < end) {
		uint32_t next = tape_read(cursor->chunk, cursor->offset, &event);
		bool counts = !(event.flags & EVENT_UNCOUNTED);

		event.time_ns = MAX(event.time_ns, take->now_ns);
		if (event.time_ns >= until_ns)
			return event.time_ns;
		if (event.time_ns >= take->from_ns && !is_preamble(take, &event))
			write_event(take, &event);
		else
			take->counted_safe += counts;
		scene_absorb(take->scene, &event, 1);
		take->counted += counts;
		take->now_ns = event.time_ns;
		cursor->offset = next;
	}
	return 0;
}

static void finish(struct take *take, uint64_t end_ns)
{
	if (take->flow == FLOW_UNSTARTED && take->now_ns > end_ns) {
		report(take, true, "the disk was too slow to save the seconds that were asked for");
		return;
	}
	if (take->flow == FLOW_UNSTARTED)
		resume(take, end_ns);
	if (!take->ended)
		take->now_ns = end_ns;
	if (take->flow == FLOW_GAP)
		end_gap(take);
	if (take->flow == FLOW_FAILED)
		return;
	if (!take->ended)
		write_note(take, EVENT_END, 0);
	flush(take, take->now_ns);
	encoder_finish(take->encoder, take->scene);
	check(take);
	if (take->flow != FLOW_FAILED && take->kind != TAKE_ALL)
		report(take, false, "saved %s%s to %s",
		       units_time(take->now_ns - MIN(take->first_ns, take->now_ns)).text,
		       take->kind == TAKE_STALL ? " around a stall" : "",
		       encoder_path(take->encoder));
}

static void consider_retry(struct take *take)
{
	if (take->flow != FLOW_FAILED || clock_now_ns() < take->retry_ns)
		return;
	if (store_has_room(store_of(take)))
		take->flow = FLOW_UNSTARTED;
	else
		take->retry_ns = clock_now_ns() + RETRY_FIRST_NS;
}

enum take_progress take_step(struct take *take, bool closing)
{
	struct stretch stretch = history_next(take->studio->history, &take->cursor);
	/* After the stretch: an end that was moved before its events were published is seen. */
	uint64_t until_ns = atomic_load(&take->until_ns), stopped_ns, reached_ns;
	bool waiting;

	consider_retry(take);
	if (stretch.scene)
		jump(take, stretch.scene, until_ns);
	stopped_ns = copy_events(take, stretch.end, until_ns);
	if (take->flow == FLOW_WRITING)
		check(take);

	waiting = stopped_ns || stretch.last;
	if (waiting)
		take->lingered = stopped_ns;
	reached_ns = waiting ? MAX(take->now_ns, MAX(stopped_ns, stretch.ready_ns)) : take->now_ns;
	if (waiting &&
	    (closing || (reached_ns >= until_ns && reached_ns - until_ns >= take->linger_ns))) {
		finish(take, MIN(reached_ns, until_ns));
		return TAKE_DONE;
	}
	if (clock_now_ns() >= take->flush_ns)
		flush(take, MIN(reached_ns, until_ns));
	return waiting ? TAKE_WAITING : TAKE_BUSY;
}
