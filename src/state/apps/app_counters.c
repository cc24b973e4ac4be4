/* SPDX-License-Identifier: MIT */
#include "state/apps/app_counters.h"

#include "state/apps/app_owners.h"

/* Counters cannot be summed, so past these they are left out, and the report says how many. */
#define COUNTER_LIMIT 65536
#define EXITED_LIMIT 16384
#define NAME_LIMIT 255

struct app_counter {
	struct counter_record record; /* except for its delta */
	uint64_t sample_id;
	char *event_key; /* NULL if it is sampled */
	int64_t base[PERIOD_COUNT]; /* what its value is compared with */
	uint64_t base_ns[PERIOD_COUNT]; /* when `base` was sampled; 0 for at the period's start */
	uint64_t sampled_ns; /* 0 if it is followed through events */
	bool fresh; /* sampled in this interval */
	bool comparable[PERIOD_COUNT]; /* `base` is not just the one value seen so far */
	struct cds_list_head link;
};

struct app_counters {
	struct intmap sampled; /* live counters by sample_id */
	GHashTable *traced; /* live counters by event_key */
	struct cds_list_head present; /* live ones, and those that ended in this interval */
	struct cds_list_head exited; /* for the totals, oldest first */
	uint32_t present_count;
	uint32_t exited_count;
	uint64_t last_id;
	uint64_t refused; /* in this interval */
	uint64_t refused_before; /* in the last */
	uint64_t missed; /* by the source, in this interval */
	uint64_t forgotten; /* for the totals: exited ones past the limit, and all missed ones */
	bool has_samples;
};

struct app_counters *counters_new(void)
{
	struct app_counters *counters = g_new0(struct app_counters, 1);

	counters->traced = g_hash_table_new(g_str_hash, g_str_equal);
	CDS_INIT_LIST_HEAD(&counters->present);
	CDS_INIT_LIST_HEAD(&counters->exited);
	return counters;
}

static void counter_free(struct app_counter *counter)
{
	cds_list_del(&counter->link);
	label_unref(counter->record.provider);
	label_unref(counter->record.name);
	g_free(counter->event_key);
	g_free(counter);
}

static void free_all(struct cds_list_head *list)
{
	struct app_counter *counter, *next;

	cds_list_for_each_entry_safe(counter, next, list, link)
		counter_free(counter);
}

void counters_free(struct app_counters *counters)
{
	intmap_clear(&counters->sampled, NULL);
	g_hash_table_unref(counters->traced);
	free_all(&counters->present);
	free_all(&counters->exited);
	g_free(counters);
}

static struct app_counter *counter_new(struct app_counters *counters, const char *provider,
				       const char *name, int64_t value)
{
	if (counters->present_count == COUNTER_LIMIT) {
		counters->refused++;
		return NULL;
	}

	struct app_counter *counter = g_new0(struct app_counter, 1);

	counter->record.id = ++counters->last_id;
	counter->record.provider = label_new(provider ?: "");
	counter->record.name = label_new(name ?: "");
	counter->record.value = counter->base[PERIOD_INTERVAL] = counter->base[PERIOD_TOTAL] =
		value;
	cds_list_add_tail(&counter->link, &counters->present);
	counters->present_count++;
	return counter;
}

static void counter_update(struct app_counter *counter, int64_t value)
{
	counter->record.value = value;
	counter->comparable[PERIOD_INTERVAL] = counter->comparable[PERIOD_TOTAL] = true;
}

static void counter_end(struct app_counters *counters, struct app_counter *counter)
{
	counter->record.exited = true;
	if (counter->event_key)
		g_hash_table_remove(counters->traced, counter->event_key);
	else
		intmap_remove(&counters->sampled, counter->sample_id);
}

/* Returns the owner's process, or NULL if the model lacks it or its pid has been reused. */
static const struct process *refresh_owner(struct apps *apps, struct app_owner *owner)
{
	struct process *process = process_find_local(apps, owner->pid);

	if (process && (!owner->process_id || owner->process_id == process->id)) {
		*owner = owner_of_process(process);
		return process;
	}
	if (!owner->process_id)
		owner->selected = owner_is_wanted(apps, owner);
	return NULL;
}

/* A capture may have both samples and events of one counter. The samples are more complete. */
static void prefer_samples(struct app_counters *counters)
{
	g_hash_table_remove_all(counters->traced);
	free_all(&counters->present);
	counters->present_count = 0;
	counters->has_samples = true;
}

static struct app_counter *start_sampled(struct apps *apps, const struct counter_sample *sample)
{
	struct app_counters *counters = apps->counters;
	struct app_counter *counter =
		counter_new(counters, sample->provider, sample->name, sample->value);
	const uint64_t starts_ns[PERIOD_COUNT] = { apps->tracker.model->interval_start_ns,
						   apps->tracker.model->begin_ns };

	if (!counter)
		return NULL;
	counter->sample_id = sample->id;
	intmap_put(&counters->sampled, sample->id, counter);
	for (int period = 0; period < PERIOD_COUNT; period++) {
		if (sample->created_ns && sample->created_ns >= starts_ns[period]) {
			counter->base[period] = sample->initial;
			counter->comparable[period] = true;
		} else if (apps->tracker.model->now_ns > starts_ns[period]) {
			counter->base_ns[period] = apps->tracker.model->now_ns;
		}
	}
	counter->record.owner.pid = sample->local_pid > 0 ? sample->local_pid : NO_ID;
	return counter;
}

void counters_sample(struct apps *apps, const struct counter_sample *sample)
{
	struct app_counters *counters = apps->counters;
	struct app_counter *counter = intmap_get(&counters->sampled, sample->id);

	if (!counters->has_samples)
		prefer_samples(counters);
	if (counter)
		counter_update(counter, sample->value);
	else
		counter = start_sampled(apps, sample);
	if (!counter)
		return;

	counter->sampled_ns = apps->tracker.model->now_ns;
	counter->fresh = true;

	struct app_owner *owner = &counter->record.owner;

	if (sample->comm && !owner->process_id)
		memccpy(owner->comm, sample->comm, '\0', COMM_SIZE - 1);
	refresh_owner(apps, owner);
	if (sample->gone)
		counter_end(counters, counter);
}

void counters_miss(struct app_counters *counters, uint64_t count)
{
	counters->missed += count;
}

void counters_take_event(struct apps *apps, struct app_process *process, enum app_role role,
			 const struct event *event, const struct payload_fields *fields)
{
	struct app_counters *counters = apps->counters;
	g_autoptr(GRefString) provider = payload_label(fields, "provider", NAME_LIMIT);
	g_autoptr(GRefString) name = payload_label(fields, "name", NAME_LIMIT);
	int64_t value = (int64_t)payload_integer(fields, "value");
	int32_t pid = (int32_t)payload_integer(fields, "pid");

	if (counters->has_samples || !provider || !name || !payload_find(fields, "value"))
		return;

	struct app_owner owner = owner_of(apps, process);

	/* Unlike the context, the payload has the right pid in a forked child. */
	if (!process->process) {
		owner.process_id = 0;
		owner.pid = pid > 0 && !event->app.foreign ? pid : NO_ID;
	}

	g_autofree char *key =
		g_strdup_printf("%u %d %s:%s", event->app.pid_ns, pid, provider, name);
	struct app_counter *counter = g_hash_table_lookup(counters->traced, key);

	if (counter && role != ROLE_COUNTER_CREATED) {
		counter_update(counter, value);
	} else {
		if (counter)
			counter_end(counters, counter);
		counter = counter_new(counters, provider, name, value);
		if (!counter)
			return;
		if (role == ROLE_COUNTER_CREATED)
			counter_update(counter, value);
		counter->record.owner = owner;
		counter->event_key = g_steal_pointer(&key);
		g_hash_table_insert(counters->traced, counter->event_key, counter);
	}
	if (role == ROLE_COUNTER_DESTROYED)
		counter_end(counters, counter);
}

static void report_list(struct cds_list_head *list, enum app_period period,
			struct app_report *report)
{
	struct app_counter *counter;

	cds_list_for_each_entry(counter, list, link) {
		struct counter_record *record = &report->counters[report->counter_count++];

		*record = counter->record;
		label_ref(record->provider);
		label_ref(record->name);
		/* A recording may be divided into intervals that have no sample. */
		record->has_delta =
			counter->comparable[period] &&
			(!counter->sampled_ns || counter->fresh || period == PERIOD_TOTAL);
		record->delta_ns = counter->base_ns[period]
					   ? counter->sampled_ns - counter->base_ns[period]
					   : 0;
		/* Counters wrap around. */
		record->delta =
			(int64_t)((uint64_t)record->value - (uint64_t)counter->base[period]);
	}
}

void counters_report(struct apps *apps, enum app_period period, struct app_report *report)
{
	struct app_counters *counters = apps->counters;
	bool total = period == PERIOD_TOTAL;
	struct app_counter *counter;

	cds_list_for_each_entry(counter, &counters->present, link) {
		const struct process *process = refresh_owner(apps, &counter->record.owner);

		/* A process that is killed emits no "destroyed". */
		if (counter->event_key && !counter->record.exited && process &&
		    !process->group.live_tasks)
			counter_end(counters, counter);
	}
	report->counters = g_new(struct counter_record,
				 counters->present_count + (total ? counters->exited_count : 0));
	report_list(&counters->present, period, report);
	if (total)
		report_list(&counters->exited, period, report);
	report->counters_left_out = total ? counters->forgotten + counters->refused_before
					  : counters->refused + counters->missed;
	report->bytes += report->counter_count * sizeof(struct counter_record);
}

void counters_begin(struct app_counters *counters)
{
	struct app_counter *counter;

	cds_list_for_each_entry(counter, &counters->present, link)
		counter->base_ns[PERIOD_INTERVAL] = counter->base_ns[PERIOD_TOTAL] = 0;
}

void counters_next_interval(struct apps *apps, bool keep)
{
	struct app_counters *counters = apps->counters;
	struct app_counter *counter, *next;

	cds_list_for_each_entry_safe(counter, next, &counters->present, link) {
		counter->base[PERIOD_INTERVAL] = counter->record.value;
		counter->base_ns[PERIOD_INTERVAL] = counter->sampled_ns;
		counter->comparable[PERIOD_INTERVAL] = true;
		counter->fresh = false;
		if (!keep)
			counter->base[PERIOD_TOTAL] = counter->record.value;
		if (!counter->record.exited)
			continue;
		counters->present_count--;
		if (!keep) {
			counter_free(counter);
			continue;
		}
		cds_list_del(&counter->link);
		cds_list_add_tail(&counter->link, &counters->exited);
		counters->exited_count++;
	}
	cds_list_for_each_entry_safe(counter, next, &counters->exited, link) {
		if (counters->exited_count <= EXITED_LIMIT)
			break;
		counter_free(counter);
		counters->exited_count--;
		counters->forgotten++;
	}
	counters->refused_before = counters->refused;
	counters->refused = 0;
	counters->forgotten += keep ? counters->missed : 0;
	counters->missed = 0;
}
