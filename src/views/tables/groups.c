/* SPDX-License-Identifier: MIT */
#include "views/tables/groups.h"

#include "base/hash.h"

struct group_builder {
	struct rows *rows;
	unsigned int grouping;
	struct group_member *first;
	struct group_member **last;
	struct group_member *last_idle; /* the newest member, if further idle threads may join it */
	struct intmap processes;
	struct intmap groups;
	struct intmap pairs; /* of a process and a group other than its first */
	const char *cgroup; /* the last path that was hashed; adjacent threads mostly share it */
	uint64_t cgroup_id;
};

struct group_cache {
	struct thread_stats *stats;
	unsigned int kinds;
	bool has_histograms;
};

const char *process_name(const struct group_process *process)
{
	const struct group_member *leader = process->leader;

	return leader->identity.leader && !leader->folded ? leader->identity.self.name
							  : leader->identity.process_comm;
}

const struct process_details *row_details(const struct row *row)
{
	return row->process_id ? row->group->representative->process->details : NULL;
}

/* The highest names the process. There are two leaders after another thread's execve. */
static uint64_t leader_rank(const struct group_member *member)
{
	uint64_t rank = (member->identity.leader && !member->folded) * 4 + !member->folded * 2 +
			(member->state != STATE_EXITED);

	return rank << 32 | member->identity.self.id;
}

static uint64_t process_key(const struct thread_identity *identity)
{
	return identity->process_id ? identity->process_id
				    : id_of_text(identity->process_comm) | UINT64_C(1) << 63;
}

static bool has_stat_entry_for(const struct thread_record *record, struct scope scope)
{
	stat_table_for_each(entry, &record->stats.stat_table) {
		if (stat_kind(entry) == STAT_DISK && scope.kind == SCOPE_DISK &&
		    stat_id(entry) == scope.id)
			return true;
		if (stat_kind(entry) == STAT_WAIT &&
		    scope_equal(scope_of_actor(&entry->wait.by), scope))
			return true;
	}
	return false;
}

static uint64_t cgroup_id(struct group_builder *builder, const char *cgroup)
{
	if (cgroup != builder->cgroup) {
		builder->cgroup = cgroup;
		builder->cgroup_id = id_of_text(cgroup);
	}
	return builder->cgroup_id;
}

/* SCOPE_COMMAND is checked later, since a process's name needs all its threads. */
static bool is_in_scope(struct group_builder *builder, const struct thread_record *record)
{
	const struct thread_identity *identity = &record->identity;
	struct scope scope = builder->rows->scope;

	switch (scope.kind) {
	case SCOPE_ALL:
	case SCOPE_COMMAND:
		return true;
	case SCOPE_SELECTED:
		return identity->selected;
	case SCOPE_THREAD:
		return !record->folded && identity->self.id == scope.id;
	case SCOPE_PROCESS:
		return identity->process_id == scope.id;
	case SCOPE_CGROUP:
		return identity->selected && cgroup_id(builder, identity->cgroup) == scope.id;
	case SCOPE_CPU:
		return !record->folded && record->cpu == scope.id;
	case SCOPE_DISK:
	case SCOPE_IRQ:
		return has_stat_entry_for(record, scope);
	default:
		return false;
	}
}

/*
 * A pool's idle threads are alike, and mostly adjacent. Unless each is a row, one member stands for
 * a run of them. That member must not be the one that names the process.
 */
static bool join_last_idle(struct group_builder *builder, const struct thread_record *record)
{
	struct group_member *last = builder->last_idle;

	if (!last || last->identity.process_id != record->identity.process_id ||
	    last->identity.cgroup != record->identity.cgroup ||
	    last->identity.selected != record->identity.selected || last->state != record->state)
		return false;
	last->threads++;
	last->sleep_ns += record->stats.counters.sleep_ns;
	last->unknown_ns += record->stats.counters.unknown_ns;
	return true;
}

static void take_newer_details(struct group_process *process,
			       const struct thread_identity *identity)
{
	if (identity->details && identity->process_id &&
	    (!process->details || identity->details->version > process->details->version))
		process->details = identity->details;
}

static void add_member(void *context, const struct thread_record *record, bool idle)
{
	struct group_builder *builder = context;
	bool names_process = record->identity.leader || record->identity.details;
	bool plain_idle = idle && !names_process;

	if (plain_idle && builder->rows->active_only)
		return;

	bool in_scope = is_in_scope(builder, record);

	/* A leader from outside the scope still gives its process its name. */
	if (!in_scope && (!names_process || builder->rows->scope.kind == SCOPE_PROCESS))
		return;
	if (plain_idle && join_last_idle(builder, record))
		return;

	struct group_member *member = rows_alloc(builder->rows, sizeof(*member));
	uint64_t key = process_key(&record->identity);

	member->identity = record->identity;
	member->threads = record->threads;
	member->processes = record->processes;
	member->cpu = record->cpu;
	member->state = record->state;
	member->folded = record->folded;
	member->in_scope = in_scope;
	if (idle) {
		member->sleep_ns = record->stats.counters.sleep_ns;
		member->unknown_ns = record->stats.counters.unknown_ns;
	} else {
		member->stats = &record->stats;
	}
	if (idle && builder->grouping & WITH_IDLE_SLEEPS && record->stats.stat_table.count) {
		struct stat_entry *idle_sleep = rows_alloc(builder->rows, sizeof(*idle_sleep));

		*idle_sleep = record->stats.stat_table.rows[0];
		member->idle_sleep = idle_sleep;
	}
	member->process = intmap_get(&builder->processes, key);
	if (!member->process) {
		member->process = rows_alloc(builder->rows, sizeof(*member->process));
		member->process->leader = member;
		intmap_put(&builder->processes, key, member->process);
	} else if (leader_rank(member) > leader_rank(member->process->leader)) {
		member->process->leader = member;
	}
	take_newer_details(member->process, &record->identity);
	*builder->last = member;
	builder->last = &member->next;
	builder->last_idle = NULL;
	if (plain_idle && builder->grouping != BY_THREAD &&
	    !(builder->grouping & WITH_IDLE_SLEEPS) && member->identity.process_id &&
	    member->process->leader->identity.leader && !member->process->leader->folded)
		builder->last_idle = member;
}

static uint64_t group_id(struct group_builder *builder, const struct group_member *member,
			 enum grouping by)
{
	switch (by) {
	case BY_THREAD:
		return member->folded ? process_key(&member->identity) | UINT64_C(1) << 62
				      : member->identity.self.id;
	case BY_PROCESS:
		return process_key(&member->identity);
	case BY_COMMAND:
		return id_of_text(process_name(member->process));
	case BY_CGROUP:
		return cgroup_id(builder, member->identity.cgroup);
	default:
		return 0;
	}
}

static struct thread_group *add_group(struct rows *rows, const struct group_member *member,
				      enum grouping by, uint64_t id)
{
	const struct thread_identity *identity = &member->identity;
	const char *name = process_name(member->process);
	struct thread_group *group = rows_alloc(rows, sizeof(*group));
	struct row *row = rows_add(rows, id, group);

	group->representative = by == BY_PROCESS ? member->process->leader : member;
	group->state = STATE_EXITED;
	if (by == BY_THREAD || by == BY_PROCESS) {
		row_set_process(row, identity->process_id,
				identity->process_id ? identity->pid : NO_ID, name);
		row->folded = member->folded && (by == BY_THREAD || !identity->process_id);
		if (!identity->process_id)
			row->subject = scope_of(SCOPE_COMMAND, id_of_text(name));
		if (by == BY_THREAD && !member->folded)
			row_set_actor(row, &identity->self);
	} else if (by == BY_CGROUP) {
		row->subject = scope_of(SCOPE_CGROUP, id);
		row->name = identity->cgroup;
	} else if (by == BY_COMMAND) {
		row->subject = scope_of(SCOPE_COMMAND, id);
		row->name = *name ? name : NULL;
	} else if (rows->scope.kind == SCOPE_COMMAND) {
		row->name = name;
	}
	return group;
}

static bool is_new_process(struct group_builder *builder, const struct thread_group *group,
			   struct group_process *process)
{
	if (!process->counted_in) {
		process->counted_in = group;
		return true;
	}
	return process->counted_in != group &&
	       !intmap_put(&builder->pairs, hash_mix((uintptr_t)group, (uintptr_t)process),
			   process);
}

/* `alone` says that the group is of one process. */
static void add_memory(struct group_memory *memory, const struct group_process *process, bool alone)
{
	const struct process_details *details = process->details;

	if (!details || !(details->known & PROCESS_MEMORY) ||
	    (!alone && process->leader->state == STATE_EXITED))
		return;
	memory->known = true;
	memory->rss_bytes += details->rss_bytes;
	memory->swap_bytes += details->swap_bytes;
}

static void add_to_group(struct group_builder *builder, struct thread_group *group,
			 struct group_member *member)
{
	static const uint8_t state_rank[] = {
		[STATE_EXITED] = 0,  [STATE_UNKNOWN] = 1, [STATE_SLEEPING] = 2, [STATE_STOPPED] = 3,
		[STATE_BLOCKED] = 4, [STATE_WAITING] = 5, [STATE_RUNNING] = 6,
	};
	enum grouping by = builder->grouping & ~WITH_IDLE_SLEEPS;

	group->threads += member->threads;
	group->processes += member->processes;
	if (member->identity.process_id && member->threads &&
	    (by == BY_THREAD || is_new_process(builder, group, member->process))) {
		group->processes++;
		add_memory(&group->memory, member->process, by == BY_THREAD || by == BY_PROCESS);
	}
	group->folded |= member->folded && member->threads;
	group->sleep_ns += member->sleep_ns;
	group->unknown_ns += member->unknown_ns;
	if (state_rank[member->state] > state_rank[group->state])
		group->state = member->state;
	if (member->stats || member->idle_sleep) {
		member->next = group->members;
		group->members = member;
	}
}

/* A culprit's command may lie outside the selection, and is then taken whole. */
static void narrow_to_command(struct group_builder *builder, uint64_t command_id)
{
	bool any_selected = false;

	for (struct group_member *member = builder->first; member; member = member->next) {
		member->in_scope = group_id(builder, member, BY_COMMAND) == command_id;
		any_selected |= member->in_scope && member->identity.selected;
	}
	for (struct group_member *member = builder->first; any_selected && member;
	     member = member->next)
		member->in_scope &= member->identity.selected;
}

void groups_build(struct rows *rows, unsigned int grouping)
{
	struct group_builder builder = { .rows = rows,
					 .grouping = grouping,
					 .last = &builder.first };
	enum grouping by = grouping & ~WITH_IDLE_SLEEPS;

	snapshot_for_each_thread(rows->snapshot, add_member, &builder);
	if (rows->scope.kind == SCOPE_COMMAND)
		narrow_to_command(&builder, rows->scope.id);
	for (struct group_member *member = builder.first, *next; member; member = next) {
		next = member->next;
		if (!member->in_scope)
			continue;

		uint64_t id = group_id(&builder, member, by);
		bool shared = by != BY_THREAD || member->folded;
		struct thread_group *group = shared ? intmap_get(&builder.groups, id) : NULL;

		if (!group) {
			group = add_group(rows, member, by, id);
			if (shared)
				intmap_put(&builder.groups, id, group);
		}
		add_to_group(&builder, group, member);
	}
	for (struct row *row = rows->row; row && row < rows->row + rows->count; row++) {
		row->exited = row->group->state == STATE_EXITED;
		row->fully_traced =
			!group_counter(row->group, offsetof(struct thread_counters, untraced_runs));
	}
	intmap_clear(&builder.processes, NULL);
	intmap_clear(&builder.groups, NULL);
	intmap_clear(&builder.pairs, NULL);
}

uint64_t group_counter(const struct thread_group *group, size_t offset)
{
	uint64_t sum = 0;

	if (offset == offsetof(struct thread_counters, sleep_ns))
		sum = group->sleep_ns;
	else if (offset == offsetof(struct thread_counters, unknown_ns))
		sum = group->unknown_ns;
	for (const struct group_member *member = group->members; member; member = member->next)
		if (member->stats)
			sum += *(const uint64_t *)((const char *)&member->stats->counters + offset);
	return sum;
}

/* The group's statistics if at most one member has any, else NULL. */
static const struct thread_stats *only_stats(const struct thread_group *group)
{
	static const struct thread_stats empty;

	if (group->members && group->members->next)
		return NULL;
	return group->members && group->members->stats ? group->members->stats : &empty;
}

static struct group_cache *cache_of(struct rows *rows, const struct thread_group *group)
{
	if (!group->cache) {
		struct group_cache *cache = rows_alloc(rows, sizeof(*cache));

		cache->stats = rows_stats(rows);
		((struct thread_group *)group)->cache = cache;
	}
	return group->cache;
}

static const struct thread_stats *with_histograms(struct rows *rows,
						  const struct thread_group *group)
{
	if (only_stats(group))
		return only_stats(group);

	struct group_cache *cache = cache_of(rows, group);

	for (const struct group_member *member = cache->has_histograms ? NULL : group->members;
	     member; member = member->next) {
		if (!member->stats)
			continue;
		hist_merge(&cache->stats->latency, &member->stats->latency);
		hist_merge(&cache->stats->irq_latency, &member->stats->irq_latency);
	}
	cache->has_histograms = true;
	return cache->stats;
}

const struct hist *group_latency(struct rows *rows, const struct thread_group *group)
{
	return &with_histograms(rows, group)->latency;
}

const struct hist *group_irq_latency(struct rows *rows, const struct thread_group *group)
{
	return &with_histograms(rows, group)->irq_latency;
}

const struct stat_table *group_stat_table(struct rows *rows, const struct thread_group *group,
					  enum stat_kind kind)
{
	if (only_stats(group))
		return &only_stats(group)->stat_table;

	struct group_cache *cache = cache_of(rows, group);

	if (cache->kinds & 1U << kind)
		return &cache->stats->stat_table;
	cache->kinds |= 1U << kind;
	for (const struct group_member *member = group->members; member; member = member->next) {
		const struct stat_table idle_sleep = {
			.rows = (struct stat_entry *)member->idle_sleep, .count = 1
		};

		stat_table_merge(&cache->stats->stat_table,
				 member->stats ? &member->stats->stat_table : &idle_sleep,
				 1U << kind);
	}
	return &cache->stats->stat_table;
}

static void add_to_culprit(struct culprit *culprit, const struct stat_entry *entry)
{
	struct hist *time = &culprit->entry.time;

	time->count += entry->time.count;
	time->total_ns += entry->time.total_ns;
	time->max_ns = MAX(time->max_ns, entry->time.max_ns);
	if (culprit->entries++)
		culprit->entry.wait.by = actor_of_command(entry->wait.command);
}

GArray *group_culprits(struct rows *rows, const struct thread_group *group)
{
	GArray *culprits = g_array_new(false, false, sizeof(struct culprit));
	const struct stat_table *stat_table = group_stat_table(rows, group, STAT_WAIT);
	struct intmap by_command = { 0 }; /* 1 + an index into `culprits` */

	stat_table_for_each(entry, stat_table) {
		uintptr_t command = (uintptr_t)entry->wait.command;

		if (!stat_entry_is_wait(entry))
			continue;

		guint place = command ? GPOINTER_TO_UINT(intmap_get(&by_command, command)) : 0;

		if (!place) {
			struct culprit first = { .entry = { .key = entry->key,
							    .wait = entry->wait } };

			place = g_array_append_val(culprits, first)->len;
			if (command)
				intmap_put(&by_command, command, GUINT_TO_POINTER(place));
		}
		add_to_culprit(&g_array_index(culprits, struct culprit, place - 1), entry);
	}
	intmap_clear(&by_command, NULL);
	return culprits;
}

void groups_for_each_stat_entry(struct rows *rows, unsigned int grouping, enum stat_kind kind,
				void (*add)(struct rows *rows, const struct row *group,
					    const struct stat_entry *entry))
{
	struct rows groups = *rows;

	groups_build(&groups, grouping);
	for (uint32_t i = 0; i < groups.count; i++) {
		const struct group_member *member = groups.row[i].group->members;

		if (member && member->idle_sleep && !member->next) {
			if (stat_kind(member->idle_sleep) == kind)
				add(rows, &groups.row[i], member->idle_sleep);
			continue;
		}

		const struct stat_table *stat_table =
			group_stat_table(rows, groups.row[i].group, kind);

		stat_table_for_each(entry, stat_table)
			if (stat_kind(entry) == kind)
				add(rows, &groups.row[i], entry);
	}
	g_free(groups.row);
}

enum grouping groups_by_owner(const struct rows *rows)
{
	enum scope_kind kind = rows->scope.kind;

	return kind == SCOPE_COMMAND || kind == SCOPE_CGROUP ? ALL_IN_ONE : BY_PROCESS;
}

void groups_add_stat_entry(struct rows *rows, const struct row *group,
			   const struct stat_entry *entry)
{
	struct row *row = rows_add(rows, 0, NULL);

	*row = *group;
	row->id = hash_mix(group->id, entry->key);
	row->entry = entry;
}
