/* SPDX-License-Identifier: MIT */
#include "views/tables/groups.h"

struct census {
	struct rows *rows;
	unsigned int grouping;
	struct member *first;
	struct member **last;
	struct intmap processes;
	struct intmap groups;
	struct intmap pairs; /* of a process and a group other than its first */
	const char *cgroup; /* the last that was hashed: neighbours mostly share theirs */
	uint64_t cgroup_id;
};

struct group_cache {
	struct thread_stats *stats;
	unsigned int kinds;
	bool has_histograms;
};

const char *process_name(const struct process *process)
{
	const struct member *leader = process->leader;

	return leader->identity.leader && !leader->folded ? leader->identity.self.name
							  : leader->identity.process_comm;
}

/* A process has had two leaders once another of its threads has called execve. */
static uint64_t claim_to_lead(const struct member *member)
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
	stat_table_for_each(entry, &record->stats.stat_table)
	{
		if (stat_kind(entry) == STAT_DISK && scope.kind == SCOPE_DISK &&
		    stat_id(entry) == scope.id)
			return true;
		if (stat_kind(entry) == STAT_WAIT &&
		    scope_equal(scope_of_actor(&entry->wait.by), scope))
			return true;
	}
	return false;
}

static uint64_t cgroup_id(struct census *census, const char *cgroup)
{
	if (cgroup != census->cgroup) {
		census->cgroup = cgroup;
		census->cgroup_id = id_of_text(cgroup);
	}
	return census->cgroup_id;
}

/* But for the name of its command, which is known only once every thread has been seen. */
static bool is_in_scope(struct census *census, const struct thread_record *record)
{
	const struct thread_identity *identity = &record->identity;
	struct scope scope = census->rows->scope;

	switch (scope.kind) {
	case SCOPE_ALL:
		return true;
	case SCOPE_SELECTED:
	case SCOPE_COMMAND:
		return identity->selected;
	case SCOPE_THREAD:
		return !record->folded && identity->self.id == scope.id;
	case SCOPE_PROCESS:
		return identity->process_id == scope.id;
	case SCOPE_CGROUP:
		return identity->selected && cgroup_id(census, identity->cgroup) == scope.id;
	case SCOPE_CPU:
		return !record->folded && record->cpu == scope.id;
	case SCOPE_DISK:
	case SCOPE_IRQ:
		return has_stat_entry_for(record, scope);
	default:
		return false;
	}
}

static void enrol(void *context, const struct thread_record *record, bool resting)
{
	struct census *census = context;
	bool in_scope = is_in_scope(census, record);

	/* A leader from outside the scope still gives its process its name. */
	if (!in_scope && (!record->identity.leader || census->rows->scope.kind == SCOPE_PROCESS))
		return;

	struct member *member = rows_alloc(census->rows, sizeof(*member));
	uint64_t key = process_key(&record->identity);

	member->identity = record->identity;
	member->threads = record->threads;
	member->processes = record->processes;
	member->cpu = record->cpu;
	member->state = record->state;
	member->folded = record->folded;
	member->in_scope = in_scope;
	if (resting) {
		member->sleep_ns = record->stats.counters.sleep_ns;
		member->unknown_ns = record->stats.counters.unknown_ns;
	} else {
		member->stats = &record->stats;
	}
	if (resting && census->grouping & GATHER_SLEEPS && record->stats.stat_table.count) {
		struct stat_entry *rest = rows_alloc(census->rows, sizeof(*rest));

		*rest = record->stats.stat_table.rows[0];
		member->rest = rest;
	}
	member->process = intmap_get(&census->processes, key);
	if (!member->process) {
		member->process = rows_alloc(census->rows, sizeof(*member->process));
		member->process->leader = member;
		intmap_put(&census->processes, key, member->process);
	} else if (claim_to_lead(member) > claim_to_lead(member->process->leader)) {
		member->process->leader = member;
	}
	*census->last = member;
	census->last = &member->next;
}

static uint64_t group_id(struct census *census, const struct member *member, enum grouping by)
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
		return cgroup_id(census, member->identity.cgroup);
	default:
		return 0;
	}
}

static struct group *open_group(struct rows *rows, const struct member *member, enum grouping by,
				uint64_t id)
{
	const struct thread_identity *identity = &member->identity;
	const char *name = process_name(member->process);
	struct group *group = rows_alloc(rows, sizeof(*group));
	struct row *row = rows_add(rows, id, group);

	group->lead = by == BY_PROCESS ? member->process->leader : member;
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

static bool is_new_process(struct census *census, const struct group *group,
			   struct process *process)
{
	if (!process->counted_in) {
		process->counted_in = group;
		return true;
	}
	return process->counted_in != group &&
	       !intmap_put(&census->pairs, id_mix((uintptr_t)group, (uintptr_t)process), process);
}

static void join(struct census *census, struct group *group, struct member *member)
{
	static const uint8_t liveliness[] = {
		[STATE_EXITED] = 0,  [STATE_UNKNOWN] = 1, [STATE_SLEEPING] = 2,
		[STATE_BLOCKED] = 3, [STATE_WAITING] = 4, [STATE_RUNNING] = 5
	};
	enum grouping by = census->grouping & ~GATHER_SLEEPS;

	group->threads += member->threads;
	group->processes += member->processes;
	if (member->identity.process_id && member->threads)
		group->processes +=
			by == BY_THREAD || is_new_process(census, group, member->process);
	group->folded |= member->folded && member->threads;
	group->sleep_ns += member->sleep_ns;
	group->unknown_ns += member->unknown_ns;
	if (liveliness[member->state] > liveliness[group->state])
		group->state = member->state;
	if (member->stats || member->rest) {
		member->next = group->members;
		group->members = member;
	}
}

void groups_build(struct rows *rows, unsigned int grouping)
{
	struct census census = { .rows = rows, .grouping = grouping, .last = &census.first };
	enum grouping by = grouping & ~GATHER_SLEEPS;

	snapshot_for_each_thread(rows->snapshot, enrol, &census);
	for (struct member *member = census.first, *next; member; member = next) {
		next = member->next;
		if (!member->in_scope || (rows->scope.kind == SCOPE_COMMAND &&
					  group_id(&census, member, BY_COMMAND) != rows->scope.id))
			continue;

		uint64_t id = group_id(&census, member, by);
		bool shared = by != BY_THREAD || member->folded;
		struct group *group = shared ? intmap_get(&census.groups, id) : NULL;

		if (!group) {
			group = open_group(rows, member, by, id);
			if (shared)
				intmap_put(&census.groups, id, group);
		}
		join(&census, group, member);
	}
	for (uint32_t i = 0; i < rows->count; i++)
		rows->row[i].exited = rows->row[i].group->state == STATE_EXITED;
	intmap_clear(&census.processes, NULL);
	intmap_clear(&census.groups, NULL);
	intmap_clear(&census.pairs, NULL);
}

uint64_t group_figure(const struct group *group, size_t offset)
{
	uint64_t sum = 0;

	if (offset == offsetof(struct thread_counters, sleep_ns))
		sum = group->sleep_ns;
	else if (offset == offsetof(struct thread_counters, unknown_ns))
		sum = group->unknown_ns;
	for (const struct member *member = group->members; member; member = member->next)
		if (member->stats)
			sum += *(const uint64_t *)((const char *)&member->stats->counters + offset);
	return sum;
}

/* The account to read as it is, if there is nothing to merge. */
static const struct thread_stats *only_stats(const struct group *group)
{
	static const struct thread_stats empty;

	if (group->members && group->members->next)
		return NULL;
	return group->members && group->members->stats ? group->members->stats : &empty;
}

static struct group_cache *cache_of(struct rows *rows, const struct group *group)
{
	if (!group->cache) {
		struct group_cache *cache = rows_alloc(rows, sizeof(*cache));

		cache->stats = rows_stats(rows);
		((struct group *)group)->cache = cache;
	}
	return group->cache;
}

static const struct thread_stats *with_histograms(struct rows *rows, const struct group *group)
{
	if (only_stats(group))
		return only_stats(group);

	struct group_cache *cache = cache_of(rows, group);

	for (const struct member *member = cache->has_histograms ? NULL : group->members; member;
	     member = member->next) {
		if (!member->stats)
			continue;
		hist_merge(&cache->stats->latency, &member->stats->latency);
		hist_merge(&cache->stats->irq_latency, &member->stats->irq_latency);
	}
	cache->has_histograms = true;
	return cache->stats;
}

const struct hist *group_latency(struct rows *rows, const struct group *group)
{
	return &with_histograms(rows, group)->latency;
}

const struct hist *group_irq_latency(struct rows *rows, const struct group *group)
{
	return &with_histograms(rows, group)->irq_latency;
}

const struct stat_table *group_stat_table(struct rows *rows, const struct group *group,
					  enum stat_kind kind)
{
	if (only_stats(group))
		return &only_stats(group)->stat_table;

	struct group_cache *cache = cache_of(rows, group);

	if (cache->kinds & 1U << kind)
		return &cache->stats->stat_table;
	cache->kinds |= 1U << kind;
	for (const struct member *member = group->members; member; member = member->next) {
		const struct stat_table rest = { .rows = (struct stat_entry *)member->rest,
						 .count = 1 };

		stat_table_merge(&cache->stats->stat_table,
				 member->stats ? &member->stats->stat_table : &rest, 1U << kind);
	}
	return &cache->stats->stat_table;
}

void groups_for_each_stat_entry(struct rows *rows, unsigned int grouping, enum stat_kind kind,
				void (*add)(struct rows *rows, const struct row *group,
					    const struct stat_entry *entry))
{
	struct rows groups = *rows;

	groups_build(&groups, grouping);
	for (uint32_t i = 0; i < groups.count; i++) {
		const struct member *member = groups.row[i].group->members;

		if (member && member->rest && !member->next) {
			if (stat_kind(member->rest) == kind)
				add(rows, &groups.row[i], member->rest);
			continue;
		}

		const struct stat_table *stat_table =
			group_stat_table(rows, groups.row[i].group, kind);

		stat_table_for_each(entry, stat_table) if (stat_kind(entry) == kind)
			add(rows, &groups.row[i], entry);
	}
	g_free(groups.row);
}

enum grouping groups_by_owner(const struct rows *rows)
{
	enum scope_kind kind = rows->scope.kind;

	return kind == SCOPE_COMMAND || kind == SCOPE_CGROUP ? BY_NOTHING : BY_PROCESS;
}

void groups_add_stat_entry(struct rows *rows, const struct row *group,
			   const struct stat_entry *entry)
{
	struct row *row = rows_add(rows, 0, NULL);

	*row = *group;
	row->id = id_mix(group->id, entry->key);
	row->entry = entry;
}
