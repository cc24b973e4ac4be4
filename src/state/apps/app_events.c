/* SPDX-License-Identifier: MIT */
#include "state/apps/app_events.h"

#include "state/apps/app_owners.h"

struct event_row {
	uint64_t counts[PERIOD_COUNT];
	struct app_process *process;
	uint32_t event_id; /* under which it is in `recent_rows` */
	const struct event *borrowed; /* newer than `last`, or NULL */
	struct event_row *next_borrower;
	uint64_t last_ns;
	struct kept_payload last;
	const struct payload_decoder *numberless; /* its payloads need no decoding for `stats` */
	struct ust_code_site site;
	struct payload_stats stats[PERIOD_COUNT];
	const struct app_event_name *name;
	struct cds_list_head link;
};

static struct event_row *find_row(struct apps *apps, struct app_process *process,
				  const struct app_event_name *name)
{
	struct event_row *row = intmap_get(&process->events, name->serial);

	if (row)
		return row;
	if (!owners_is_overflow(apps, process) && apps->event_rows >= EVENT_ROW_LIMIT)
		return find_row(apps, owners_overflow(apps, process), name);
	if (owners_is_overflow(apps, process) && process->events.count >= OVERFLOW_ROWS &&
	    name != apps->folded_name)
		return find_row(apps, process, apps->folded_name);
	row = g_new0(struct event_row, 1);
	row->name = name;
	row->process = process;
	cds_list_add_tail(&row->link, &apps->idle_events);
	intmap_put(&process->events, name->serial, row);
	apps->event_rows++;
	return row;
}

static void row_free(struct apps *apps, struct event_row *row)
{
	cds_list_del(&row->link);
	payload_clear(&row->last, &apps->payload_bytes);
	for (int period = 0; period < PERIOD_COUNT; period++)
		payload_stats_clear(&row->stats[period], &apps->payload_bytes);
	site_set(&row->site, (struct ust_code_site){ 0 });
	apps->event_rows--;
	g_free(row);
}

static void take_details(struct apps *apps, struct event_row *row, struct app_process *process,
			 const struct event *event)
{
	if (event->payload.decoder != row->numberless) {
		payload_decode(&apps->fields, event);
		if (!payload_stats_add(&row->stats[PERIOD_INTERVAL], &apps->fields,
				       &apps->payload_bytes,
				       &apps->tracker.model->left_out[LEFT_OUT_FIELDS]) &&
		    apps->fields.count)
			row->numberless = event->payload.decoder;
	}
	if (event->type == EVENT_APP && event->app.ip) {
		struct ust_code_site site = mappings_find(process->mappings, event->app.ip);

		/* It is a return address, which may belong to the next line. */
		site.offset -= site.binary && site.offset;
		site_set(&row->site, site);
	}
}

/* Of a batch's payloads, only the last for each row is worth a copy. */
static inline void borrow(struct apps *apps, struct event_row *row, const struct event *event)
{
	if (G_UNLIKELY(!row->borrowed)) {
		row->next_borrower = apps->borrowers;
		apps->borrowers = row;
	}
	row->borrowed = event;
}

void events_end_batch(void *self)
{
	struct apps *apps = self;

	for (struct event_row *row = g_steal_pointer(&apps->borrowers); row;
	     row = row->next_borrower) {
		row->last_ns = row->borrowed->time_ns;
		payload_keep(&row->last, g_steal_pointer(&row->borrowed), &apps->payload_bytes);
	}
}

/* The odd factor keeps the few busy names of each CPU from colliding. */
static inline struct event_row **recent_row(struct apps *apps, const struct event *event)
{
	return &apps->recent_rows[(event->name + 17U * event->cpu) % RECENT_ROWS];
}

void events_count(struct apps *apps, struct app_process *process, const struct app_event_name *name,
		  const struct event *event)
{
	struct event_row *row = intmap_get(&process->events, name->serial);

	if (G_UNLIKELY(!row))
		row = find_row(apps, process, name);
	if (G_UNLIKELY(!row->counts[PERIOD_INTERVAL]++))
		cds_list_move(&row->link, &apps->active_events);
	borrow(apps, row, event);
	if (event->type == EVENT_APP || event->type == EVENT_TRACEPOINT) {
		take_details(apps, row, process, event);
	} else if (!name->edges && row->name != apps->folded_name) {
		row->event_id = event->name;
		*recent_row(apps, event) = row;
	}
}

bool events_count_again(struct apps *apps, const struct thread *thread, const struct event *event)
{
	struct event_row *row = *recent_row(apps, event);
	const struct app_thread *own = thread ? app_thread_of(apps, thread) : NULL;

	if (!row || !own || row->event_id != event->name || row->process != own->owner ||
	    own->process_id != thread_process(thread)->id || !row->counts[PERIOD_INTERVAL] ||
	    event->flags || event_is(event->type, EVENT_CLASS_APP) ||
	    (event->type == EVENT_SWITCH && event->sw.prev_tid != thread->task.tid))
		return false;
	row->counts[PERIOD_INTERVAL]++;
	borrow(apps, row, event);
	return true;
}

static void merge_row(struct apps *apps, struct event_row *into, struct event_row *from)
{
	for (int period = 0; period < PERIOD_COUNT; period++) {
		into->counts[period] += from->counts[period];
		payload_stats_merge(&into->stats[period], &from->stats[period],
				    &apps->payload_bytes);
	}
	if (from->counts[PERIOD_INTERVAL])
		cds_list_move(&into->link, &apps->active_events);
	if (from->last_ns >= into->last_ns) {
		struct kept_payload older = into->last;

		into->last = from->last;
		from->last = older;
		into->last_ns = from->last_ns;
		site_set(&into->site, from->site);
	}
}

void events_move(struct apps *apps, struct app_process *into, struct app_process *from)
{
	events_end_batch(apps);
	if (from->events.count)
		memset(apps->recent_rows, 0, sizeof(apps->recent_rows));
	intmap_for_each(entry, &from->events) {
		struct event_row *row = entry->value;

		if (into)
			merge_row(apps, find_row(apps, into, row->name), row);
		row_free(apps, row);
	}
	intmap_clear(&from->events, NULL);
}

void events_report(struct apps *apps, enum app_period period, struct app_report *report)
{
	/* Totals are taken just after an interval ends, when all rows are idle. */
	struct cds_list_head *rows =
		period == PERIOD_TOTAL ? &apps->idle_events : &apps->active_events;
	struct event_row *row;
	uint32_t count = 0;

	cds_list_for_each_entry(row, rows, link)
		count += !!row->counts[period];
	report->events = g_new0(struct event_record, count);
	cds_list_for_each_entry(row, rows, link) {
		if (!row->counts[period])
			continue;

		struct event_record *record = &report->events[report->event_count++];

		record->owner = owner_of(apps, row->process);
		record->name = label_ref(row->name->text);
		record->count = row->counts[period];
		record->last_ns = row->last_ns;
		report->bytes += sizeof(*record);
		if (row->name == apps->folded_name)
			continue;
		record->place = site_place(row->site);
		report->bytes += payload_report(&row->last, &apps->fields, record) +
				 payload_stats_report(&row->stats[period], record);
	}
}

void events_next_interval(struct apps *apps, bool keep)
{
	struct event_row *row, *next;

	cds_list_for_each_entry_safe(row, next, &apps->active_events, link) {
		if (keep) {
			row->counts[PERIOD_TOTAL] += row->counts[PERIOD_INTERVAL];
			payload_stats_merge(&row->stats[PERIOD_TOTAL], &row->stats[PERIOD_INTERVAL],
					    &apps->payload_bytes);
		}
		row->counts[PERIOD_INTERVAL] = 0;
		payload_stats_reset(&row->stats[PERIOD_INTERVAL]);
		cds_list_move(&row->link, &apps->idle_events);
	}
}
