/* SPDX-License-Identifier: MIT */
/* Follows each block request from its owner to its completion. */
#include <string.h>

#include "state/io/disk.h"

#define REQUEST_LIMIT 65536
#define SECTOR_BYTES 512
/* One that is never issued has been merged into another. */
#define QUEUED_LIMIT_NS (30 * NS_PER_S)
#define DOUBTED_LIMIT_NS (100 * NS_PER_MS)

struct pending {
	struct pending *twin; /* a later one with the same key */
	struct disk *disk;
	struct disk_request info;
	int32_t owner_tid;
	uint32_t bytes_left;
	uint64_t queued_ns; /* 0 if not seen */
	bool doubted; /* its completion may have been missed... */
	bool written_off; /* ...and it has been too long to count it as in flight */
	bool counted; /* only its second, empty completion is to come */
};

static void free_twins(void *first)
{
	for (struct pending *request = first, *twin; request; request = twin) {
		twin = request->twin;
		g_free(request);
	}
}

void requests_clear(struct disks *disks)
{
	intmap_clear(&disks->requests, free_twins);
	disks->request_count = 0;
}

static void count_in_flight(const struct pending *request, int change, uint64_t now_ns)
{
	disk_charge_busy(request->disk, now_ns);
	request->disk->record.in_flight += change;
	request->disk->doubted += request->doubted ? change : 0;
}

static void set_in_flight(struct pending *request, bool in_flight, uint64_t now_ns)
{
	if (!request->written_off)
		count_in_flight(request, (int)in_flight - (int)request->info.in_flight, now_ns);
	request->info.in_flight = in_flight;
}

/* It has been in flight until now, so the doubted time since its issue was busy. */
static void confirm(const struct pending *request, uint64_t now_ns)
{
	struct disk *disk = request->disk;

	if (!request->doubted)
		return;
	disk_charge_busy(disk, now_ns);

	uint64_t busy_ns = MIN(disk->doubted_ns, now_ns - request->info.issued_ns);

	disk->doubted_ns -= busy_ns;
	disk->record.busy_ns += busy_ns;
}

/* A flush is issued and completed with different sectors, and neither means anything. */
static uint64_t key_by_place(const struct event *event, uint64_t sector)
{
	if (event->block.op == BLOCK_FLUSH)
		sector = UINT64_MAX;
	return ((sector * 4 + event->block.op) * UINT64_C(0x9e3779b97f4a7c15) + event->block.device)
	       << 1;
}

/* Identities are odd and places even, so the two never meet. */
static uint64_t key_of(const struct event *event, uint64_t sector)
{
	return event->block.request ? event->block.request << 1 | 1 : key_by_place(event, sector);
}

static struct pending *find(struct disks *disks, uint64_t key, bool in_flight)
{
	struct pending *request = intmap_get(&disks->requests, key);

	while (request && request->info.in_flight != in_flight)
		request = request->twin;
	return request;
}

static void link_request(struct disks *disks, uint64_t key, struct pending *request)
{
	request->twin = NULL;
	for (struct pending *last = intmap_get(&disks->requests, key); last; last = last->twin) {
		if (!last->twin) {
			last->twin = request;
			return;
		}
	}
	intmap_put(&disks->requests, key, request);
}

static void unlink_request(struct disks *disks, uint64_t key, struct pending *request)
{
	struct pending *before = intmap_get(&disks->requests, key);

	if (before != request) {
		while (before->twin != request)
			before = before->twin;
		before->twin = request->twin;
	} else if (request->twin) {
		intmap_put(&disks->requests, key, request->twin);
	} else {
		intmap_remove(&disks->requests, key);
	}
}

static void drop(struct state *state, uint64_t key, struct pending *request)
{
	if (!request)
		return;
	set_in_flight(request, false, state->now_ns);
	unlink_request(state->disks, key, request);
	state->disks->request_count--;
	g_free(request);
}

static void set_owner(struct pending *request, const struct cpu *cpu, const struct event *event)
{
	struct thread *thread = cpu->irq_depth ? NULL : cpu->current;
	bool worker = thread && g_str_has_prefix(thread->identity.self.name, "kworker/");

	request->info.owner = actor_none();
	request->info.writeback = worker && event->block.op == BLOCK_WRITE && event->block.bytes &&
				  !(event->block.flags & BLOCK_WAITED);
	/* A high-priority worker, such as "kworker/2:1H", issues what others have queued. */
	if (!thread ||
	    (worker && event->type == EVENT_BLOCK_ISSUE && strchr(thread->identity.self.name, 'H')))
		return;
	request->info.owner = thread->identity.self;
	request->owner_tid = thread->tid;
	thread->device = event->block.device;
}

static struct pending *add(struct state *state, struct cpu *cpu, struct disk *disk, uint64_t key,
			   const struct event *event)
{
	/* An identity is in use once at a time, so whatever had it is over. */
	if (event->block.request)
		drop(state, key, intmap_get(&state->disks->requests, key));
	if (state->disks->request_count >= REQUEST_LIMIT)
		return NULL;

	struct pending *request = g_new0(struct pending, 1);

	request->disk = disk;
	request->info.op = event->block.op;
	request->info.bytes = event->block.bytes;
	set_owner(request, cpu, event);
	link_request(state->disks, key, request);
	state->disks->request_count++;
	return request;
}

static void issue(struct state *state, struct pending *request, const struct event *event)
{
	/* After a requeue it is still the same I/O, which began at its first issue. */
	if (!request->info.issued_ns) {
		request->info.issued_ns = state->now_ns;
		request->info.sector = event->block.sector;
		request->info.bytes = event->block.bytes;
	}
	request->bytes_left = event->block.bytes;
	set_in_flight(request, true, state->now_ns);
}

static struct disk_request timed(const struct pending *request, uint64_t now_ns)
{
	struct disk_request info = request->info;

	info.queue_ns = request->queued_ns ? info.issued_ns - request->queued_ns : 0;
	info.device_ns = now_ns - info.issued_ns;
	return info;
}

static void charge_owner(struct state *state, const struct pending *request,
			 const struct disk_request *info)
{
	struct thread *thread = intmap_get(&state->threads, (uint32_t)request->owner_tid);
	uint32_t device = request->disk->record.device;

	if (!thread || info->owner.kind != ACTOR_THREAD ||
	    thread->identity.self.id != info->owner.id ||
	    (info->op != BLOCK_READ && info->op != BLOCK_WRITE))
		return;
	thread_touch(state, thread);

	struct thread_counters *counters = &thread->stats.counters;
	struct stat_entry *stat_entry = stat_table_get(
		&thread->stats.stat_table, stat_key(STAT_DISK, info->writeback, device));
	bool read = info->op == BLOCK_READ;

	if (!stat_entry->label)
		stat_entry->label = label_ref(disks_name(state, device));
	hist_add(&stat_entry->time, info->device_ns);
	++*(read ? &stat_entry->io.reads : &stat_entry->io.writes);
	++*(read ? &counters->disk_reads : &counters->disk_writes);
	*(read ? &stat_entry->io.read_bytes : &stat_entry->io.write_bytes) += info->bytes;
	*(read ? &counters->disk_read_bytes : &counters->disk_write_bytes) += info->bytes;
}

static void count(struct disk_record *record, enum block_op op, uint32_t bytes)
{
	record->reads += op == BLOCK_READ;
	record->writes += op == BLOCK_WRITE;
	record->flushes += op == BLOCK_FLUSH;
	record->read_bytes += op == BLOCK_READ ? bytes : 0;
	record->write_bytes += op == BLOCK_WRITE ? bytes : 0;
}

static void finish(struct state *state, struct pending *request)
{
	struct disk_record *record = &request->disk->record;
	struct disk_request info = timed(request, state->now_ns);

	confirm(request, state->now_ns);
	info.in_flight = false;
	count(record, info.op, info.bytes);
	hist_add(&record->latency, info.device_ns);
	if (request->queued_ns)
		hist_add(&record->queue, info.queue_ns);
	disk_rank_slowest(record, &info);
	charge_owner(state, request, &info);
}

/*
 * A write that is completed without being in flight is one of three things: it was issued before
 * the capture; it is empty and only asked for a flush, which the kernel counts as a write; or its
 * data has been counted and this is the end of the flush that followed.
 */
static void complete_unissued(struct state *state, struct disk *disk, uint64_t key,
			      const struct event *event)
{
	struct pending *request = find(state->disks, key, false);
	uint64_t sector = event->block.sector;
	bool empty = !event->block.bytes && event->block.op != BLOCK_FLUSH;
	bool again = request ? request->counted : empty && sector && sector != UINT64_MAX;

	if (!again && !(empty && event->block.op == BLOCK_READ))
		count(&disk->record, event->block.op, event->block.bytes);
	drop(state, key, request);
}

static void complete(struct state *state, struct disk *disk, uint64_t key,
		     const struct event *event)
{
	struct pending *request = find(state->disks, key, true);
	uint32_t bytes = event->block.bytes;

	/* A write that only asked for a flush ends at sector 0, where data may be in flight. */
	if (request && !bytes && request->bytes_left && !event->block.request &&
	    event->block.op == BLOCK_WRITE)
		request = NULL;
	if (!request) {
		complete_unissued(state, disk, key, event);
	} else if (bytes && bytes < request->bytes_left) {
		request->bytes_left -= bytes;
		unlink_request(state->disks, key, request);
		link_request(state->disks,
			     key_of(event, event->block.sector + bytes / SECTOR_BYTES), request);
	} else {
		finish(state, request);
		request->counted = true;
		set_in_flight(request, false, state->now_ns);
		if (!(event->block.flags & BLOCK_CONTINUES))
			drop(state, key, request);
	}
}

/* A request may have been queued before it had an identity. */
static struct pending *adopt(struct state *state, uint64_t key, const struct event *event)
{
	uint64_t place = key_by_place(event, event->block.sector);
	struct pending *request = find(state->disks, place, false);

	if (request) {
		drop(state, key, intmap_get(&state->disks->requests, key));
		unlink_request(state->disks, place, request);
		link_request(state->disks, key, request);
	}
	return request;
}

void disks_event(struct state *state, struct cpu *cpu, const struct event *event)
{
	struct disk *disk = disk_get(state->disks, event->block.device);
	uint64_t key = key_of(event, event->block.sector);

	if (!disk)
		return;
	if (event->type == EVENT_BLOCK_COMPLETE) {
		cpu->completed_device = event->block.device;
		complete(state, disk, key, event);
		return;
	}
	if (state->lossy_cpus)
		return;

	struct pending *request = find(state->disks, key, event->type == EVENT_BLOCK_REQUEUE);

	if (request && (request->counted || request->disk != disk) &&
	    event->type != EVENT_BLOCK_MERGE)
		request = NULL;
	if (!request && event->block.request && event->type <= EVENT_BLOCK_ISSUE)
		request = adopt(state, key, event);
	switch (event->type) {
	case EVENT_BLOCK_QUEUE:
		request = request ? NULL : add(state, cpu, disk, key, event);
		if (request)
			request->queued_ns = state->now_ns;
		break;
	case EVENT_BLOCK_ISSUE:
		request = request ? request : add(state, cpu, disk, key, event);
		if (request)
			issue(state, request, event);
		break;
	case EVENT_BLOCK_REQUEUE:
		if (request)
			set_in_flight(request, false, state->now_ns);
		break;
	default:
		drop(state, key, request);
	}
}

void disks_lose(struct state *state)
{
	requests_clear(state->disks);
	intmap_for_each(entry, &state->disks->by_device) {
		struct disk *disk = entry->value;

		disk_charge_busy(disk, state->now_ns);
		disk->record.in_flight = disk->doubted = 0;
	}
}

/* Most requests end soon, so one that is old by now has hardly ended in this very gap. */
void disks_doubt(struct state *state)
{
	intmap_for_each(entry, &state->disks->requests) {
		for (struct pending *request = entry->value; request; request = request->twin) {
			if (request->doubted || !request->info.in_flight ||
			    state->now_ns - request->info.issued_ns >= DOUBTED_LIMIT_NS)
				continue;
			disk_charge_busy(request->disk, state->now_ns);
			request->disk->doubted++;
			request->doubted = true;
		}
	}
}

/* One that is written off is still timed and charged if it does complete. */
static bool is_stale(const struct state *state, struct pending *request)
{
	uint64_t age_ns = state->now_ns - MAX(request->queued_ns, request->info.issued_ns);

	if (request->doubted && !request->written_off && request->info.in_flight) {
		request->written_off = age_ns > DOUBTED_LIMIT_NS;
		if (request->written_off)
			count_in_flight(request, -1, state->now_ns);
		else
			confirm(request, state->now_ns);
	}
	return (!request->info.in_flight || request->written_off) && age_ns > QUEUED_LIMIT_NS;
}

void requests_drop_stale(struct state *state)
{
	g_autoptr(GArray) stale = g_array_new(false, false, sizeof(struct intmap_entry));

	intmap_for_each(entry, &state->disks->requests) {
		for (struct pending *request = entry->value; request; request = request->twin) {
			struct intmap_entry found = { entry->key, request };

			if (is_stale(state, request))
				g_array_append_val(stale, found);
		}
	}
	for (guint i = 0; i < stale->len; i++) {
		struct intmap_entry *found = &g_array_index(stale, struct intmap_entry, i);

		drop(state, found->key, found->value);
	}
}

void requests_rank(const struct state *state, struct snapshot *snapshot)
{
	intmap_for_each(entry, &state->disks->requests) {
		for (struct pending *request = entry->value; request; request = request->twin) {
			struct disk_request info = timed(request, state->now_ns);

			if (info.in_flight && !request->written_off)
				disk_rank_slowest(disk_record_in(snapshot, request->disk), &info);
		}
	}
}
