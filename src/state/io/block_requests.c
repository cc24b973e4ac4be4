/* SPDX-License-Identifier: MIT */
#include "state/io/block_requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/label.h"

#define REQUEST_LIMIT 65536
#define SECTOR_BYTES 512
/* A request that is not issued by then has been merged into another. */
#define QUEUED_LIMIT_NS (30 * NS_PER_S)
/* A request that took less is blamed on nobody. */
#define SLOW_REQUEST_NS (10 * NS_PER_MS)
#define MAYBE_LOST_LIMIT_NS (100 * NS_PER_MS)

struct pending_request {
	struct pending_request *twin; /* a later request with the same key */
	struct disk *disk;
	struct disk_request info;
	const char *command; /* of the owner, or NULL */
	int32_t owner_tid;
	uint32_t bytes_left;
	uint64_t queued_ns; /* 0 if not seen */
	bool maybe_lost; /* its completion may have been missed */
	bool expired; /* it is `maybe_lost`, and too old to count as in flight */
	bool counted; /* only its second, empty completion is to come */
};

static void free_twins(void *first)
{
	for (struct pending_request *request = first, *twin; request; request = twin) {
		twin = request->twin;
		g_free(request);
	}
}

void block_requests_clear(struct block_requests *requests)
{
	intmap_clear(&requests->by_key, free_twins);
	intmap_clear(&requests->counts_by_owner, NULL);
	requests->count = 0;
}

static void count_in_flight(const struct pending_request *request, int change, uint64_t now_ns)
{
	disk_charge_busy(request->disk, now_ns);
	request->disk->record.in_flight += change;
	request->disk->maybe_lost += request->maybe_lost ? change : 0;
}

static void set_in_flight(struct pending_request *request, bool in_flight, uint64_t now_ns)
{
	if (!request->expired)
		count_in_flight(request, (int)in_flight - (int)request->info.in_flight, now_ns);
	request->info.in_flight = in_flight;
}

/* The request was in flight after all, so its disk was busy since its issue. */
static void confirm(const struct pending_request *request, uint64_t now_ns)
{
	struct disk *disk = request->disk;

	if (!request->maybe_lost)
		return;
	disk_charge_busy(disk, now_ns);

	uint64_t busy_ns = MIN(disk->maybe_busy_ns, now_ns - request->info.issued_ns);

	disk->maybe_busy_ns -= busy_ns;
	disk->record.busy_ns += busy_ns;
}

/* A flush is issued and completed with different sectors, and neither means anything. */
static uint64_t key_by_place(const struct event *event, uint64_t sector)
{
	if (event->block.op == BLOCK_FLUSH)
		sector = UINT64_MAX;
	return hash_mix(sector * BLOCK_OP_COUNT + event->block.op, event->block.device) << 1;
}

/* Keys by identity are odd and keys by sector are even, so the two never collide. */
static uint64_t key_of(const struct event *event, uint64_t sector)
{
	return event->block.request ? event->block.request << 1 | 1 : key_by_place(event, sector);
}

static struct pending_request *find(struct block_requests *requests, uint64_t key, bool in_flight)
{
	struct pending_request *request = intmap_get(&requests->by_key, key);

	while (request && request->info.in_flight != in_flight)
		request = request->twin;
	return request;
}

static void link_request(struct block_requests *requests, uint64_t key,
			 struct pending_request *request)
{
	request->twin = NULL;
	for (struct pending_request *last = intmap_get(&requests->by_key, key); last;
	     last = last->twin) {
		if (!last->twin) {
			last->twin = request;
			return;
		}
	}
	intmap_put(&requests->by_key, key, request);
}

static void unlink_request(struct block_requests *requests, uint64_t key,
			   struct pending_request *request)
{
	struct pending_request *before = intmap_get(&requests->by_key, key);

	if (before != request) {
		while (before->twin != request)
			before = before->twin;
		before->twin = request->twin;
	} else if (request->twin) {
		intmap_put(&requests->by_key, key, request->twin);
	} else {
		intmap_remove(&requests->by_key, key);
	}
}

static void count_pending(struct block_requests *requests, const struct pending_request *request,
			  int change)
{
	uint32_t owner = request->info.owner.id;
	size_t count = GPOINTER_TO_SIZE(intmap_get(&requests->counts_by_owner, owner)) + change;

	requests->count += change;
	if (count)
		intmap_put(&requests->counts_by_owner, owner, GSIZE_TO_POINTER(count));
	else
		intmap_remove(&requests->counts_by_owner, owner);
}

static void drop(struct block_requests *requests, uint64_t key, struct pending_request *request)
{
	if (!request)
		return;
	set_in_flight(request, false, requests->model->now_ns);
	unlink_request(requests, key, request);
	count_pending(requests, request, -1);
	g_free(request);
}

static void set_owner(struct pending_request *request, const struct cpu *cpu,
		      const struct event *event)
{
	struct thread *thread = cpu->irq_depth ? NULL : cpu->current;
	bool worker = thread && thread->task.kernel &&
		      g_str_has_prefix(thread->identity.self.name, "kworker/");

	request->info.owner = request->info.behind = actor_none();
	request->info.writeback = worker && event->block.op == BLOCK_WRITE && event->block.bytes &&
				  !(event->block.flags & BLOCK_WAITED);
	/* A high-priority worker, such as "kworker/2:1H", issues what others have queued. */
	if (!thread ||
	    (worker && event->type == EVENT_BLOCK_ISSUE && strchr(thread->identity.self.name, 'H')))
		return;
	request->info.owner = thread->identity.self;
	request->owner_tid = thread->task.tid;
	request->command = thread_process(thread)->command;
	thread->device = event->block.device;
	if (thread->syscall.start_ns)
		thread->syscall.device = event->block.device;
}

static struct pending_request *add(struct block_requests *requests, struct cpu *cpu,
				   struct disk *disk, uint64_t key, const struct event *event)
{
	/* No two requests have one identity at a time, so the older one is over. */
	if (event->block.request)
		drop(requests, key, intmap_get(&requests->by_key, key));
	if (requests->count >= REQUEST_LIMIT) {
		requests->model->left_out[LEFT_OUT_REQUESTS] += event->type == EVENT_BLOCK_ISSUE;
		return NULL;
	}

	struct pending_request *request = g_new0(struct pending_request, 1);

	request->disk = disk;
	request->info.op = event->block.op;
	request->info.bytes = event->block.bytes;
	set_owner(request, cpu, event);
	link_request(requests, key, request);
	count_pending(requests, request, 1);
	return request;
}

static void issue(struct block_requests *requests, struct pending_request *request,
		  const struct event *event)
{
	/* After a requeue it is still the same I/O, which began at its first issue. */
	if (!request->info.issued_ns) {
		request->info.issued_ns = requests->model->now_ns;
		request->info.sector = event->block.sector;
		request->info.bytes = event->block.bytes;
	}
	request->bytes_left = event->block.bytes;
	set_in_flight(request, true, requests->model->now_ns);
}

static struct disk_request timed(const struct pending_request *request, uint64_t now_ns)
{
	struct disk_request info = request->info;

	info.queue_ns = request->queued_ns ? info.issued_ns - request->queued_ns : 0;
	info.device_ns = now_ns - info.issued_ns;
	return info;
}

static void charge_owner(struct model *model, const struct pending_request *request,
			 const struct disk_request *info)
{
	struct thread *thread = thread_lookup(model, request->owner_tid);
	uint32_t device = request->disk->record.device;

	if (!thread || info->owner.kind != ACTOR_THREAD ||
	    thread->identity.self.id != info->owner.id || info->op == BLOCK_FLUSH)
		return;
	thread_touch(model, thread);

	struct thread_counters *counters = &thread->stats.counters;
	struct stat_entry *entry = stat_table_get(&thread->stats.stat_table,
						  stat_key(STAT_DISK, info->writeback, device));
	bool read = info->op == BLOCK_READ;

	if (!entry->label)
		entry->label = label_ref(name_table_disk(&model->names, device));
	hist_add(&entry->time, info->device_ns);
	entry->io.discards += info->op == BLOCK_DISCARD;
	if (!read && info->op != BLOCK_WRITE)
		return;
	++*(read ? &entry->io.reads : &entry->io.writes);
	++*(read ? &counters->disk_reads : &counters->disk_writes);
	*(read ? &entry->io.read_bytes : &entry->io.write_bytes) += info->bytes;
	*(read ? &counters->disk_read_bytes : &counters->disk_write_bytes) += info->bytes;
}

static void count(struct disk_record *record, enum block_op op, uint32_t bytes)
{
	record->reads += op == BLOCK_READ;
	record->writes += op == BLOCK_WRITE;
	record->flushes += op == BLOCK_FLUSH;
	record->discards += op == BLOCK_DISCARD;
	record->others += op == BLOCK_OTHER;
	record->discard_bytes += op == BLOCK_DISCARD ? bytes : 0;
	record->read_bytes += op == BLOCK_READ ? bytes : 0;
	record->write_bytes += op == BLOCK_WRITE ? bytes : 0;
}

void block_requests_users(const struct block_requests *requests, const struct disk *disk,
			  uint64_t from_ns, struct shares *users)
{
	shares_init(users);
	disk_usage_since(&disk->usage, from_ns, users);
	intmap_for_each(entry, &requests->by_key)
		for (struct pending_request *request = entry->value; request;
		     request = request->twin)
			if (request->disk == disk && request->info.in_flight && !request->expired)
				shares_add(users, &request->info.owner, request->command,
					   requests->model->now_ns -
						   MAX(from_ns, request->info.issued_ns));
}

/* Ranks a request among the slowest of `record`, and if it is one of them, finds its culprit. */
static void rank(const struct block_requests *requests, const struct pending_request *request,
		 struct disk_record *record, const struct disk_request *info)
{
	struct disk_request *ranked = disk_rank_slowest(record, info);
	struct shares users;

	if (!ranked || info->queue_ns + info->device_ns < SLOW_REQUEST_NS)
		return;
	block_requests_users(requests, request->disk, info->issued_ns - info->queue_ns, &users);

	struct share heaviest = shares_largest_command(&users);

	if (heaviest.command && heaviest.command != request->command) {
		ranked->behind = heaviest.by;
		ranked->behind_percent =
			(uint8_t)(100.0 * (double)heaviest.ns / (double)shares_total_ns(&users) +
				  0.5);
	}
}

static void finish(struct block_requests *requests, struct pending_request *request)
{
	struct disk_record *record = &request->disk->record;
	struct disk_request info = timed(request, requests->model->now_ns);

	confirm(request, requests->model->now_ns);
	info.in_flight = false;
	count(record, info.op, info.bytes);
	hist_add(&record->latency, info.device_ns);
	if (request->queued_ns)
		hist_add(&record->queue, info.queue_ns);
	rank(requests, request, record, &info);
	disk_usage_add(&request->disk->usage,
		       &(struct share){ info.owner, info.device_ns, request->command },
		       requests->model->now_ns);
	charge_owner(requests->model, request, &info);
}

/*
 * A write that is completed without being in flight is one of three things: it was issued before
 * the capture; it is empty and only asked for a flush, which the kernel counts as a write; or its
 * data has been counted and this is the end of the flush that followed.
 */
static void complete_unissued(struct block_requests *requests, struct disk *disk, uint64_t key,
			      const struct event *event)
{
	struct pending_request *request = find(requests, key, false);
	uint64_t sector = event->block.sector;
	bool empty = !event->block.bytes && event->block.op != BLOCK_FLUSH;
	bool again = request ? request->counted : empty && sector && sector != UINT64_MAX;

	if (!again && !(empty && event->block.op == BLOCK_READ))
		count(&disk->record, event->block.op, event->block.bytes);
	drop(requests, key, request);
}

static void complete(struct block_requests *requests, struct disk *disk, uint64_t key,
		     const struct event *event)
{
	struct pending_request *request = find(requests, key, true);
	uint32_t bytes = event->block.bytes;

	/* A write that only asked for a flush ends at sector 0, where data may be in flight. */
	if (request && !bytes && request->bytes_left && !event->block.request &&
	    event->block.op == BLOCK_WRITE)
		request = NULL;
	if (!request) {
		complete_unissued(requests, disk, key, event);
	} else if (bytes && bytes < request->bytes_left) {
		request->bytes_left -= bytes;
		unlink_request(requests, key, request);
		link_request(requests, key_of(event, event->block.sector + bytes / SECTOR_BYTES),
			     request);
	} else {
		finish(requests, request);
		request->counted = true;
		set_in_flight(request, false, requests->model->now_ns);
		if (!(event->block.flags & BLOCK_CONTINUES))
			drop(requests, key, request);
	}
}

/* A request may have been queued before it had an identity. */
static struct pending_request *adopt(struct block_requests *requests, uint64_t key,
				     const struct event *event)
{
	uint64_t place = key_by_place(event, event->block.sector);
	struct pending_request *request = find(requests, place, false);

	if (request) {
		drop(requests, key, intmap_get(&requests->by_key, key));
		unlink_request(requests, place, request);
		link_request(requests, key, request);
	}
	return request;
}

void block_requests_take(struct block_requests *requests, struct disk *disk, struct cpu *cpu,
			 const struct event *event)
{
	uint64_t key = key_of(event, event->block.sector);

	if (event->type == EVENT_BLOCK_COMPLETE) {
		cpu->completed_device = event->block.device;
		complete(requests, disk, key, event);
		return;
	}
	if (requests->model->lossy_cpus)
		return;

	struct pending_request *request = find(requests, key, event->type == EVENT_BLOCK_REQUEUE);

	if (request && (request->counted || request->disk != disk) &&
	    event->type != EVENT_BLOCK_MERGE)
		request = NULL;
	if (!request && event->block.request &&
	    (event->type == EVENT_BLOCK_QUEUE || event->type == EVENT_BLOCK_ISSUE))
		request = adopt(requests, key, event);
	switch (event->type) {
	case EVENT_BLOCK_QUEUE:
		request = request ? NULL : add(requests, cpu, disk, key, event);
		if (request)
			request->queued_ns = requests->model->now_ns;
		break;
	case EVENT_BLOCK_ISSUE:
		request = request ? request : add(requests, cpu, disk, key, event);
		if (request)
			issue(requests, request, event);
		break;
	case EVENT_BLOCK_REQUEUE:
		if (request)
			set_in_flight(request, false, requests->model->now_ns);
		break;
	default:
		drop(requests, key, request);
	}
}

/* Most requests are short, so one that is already old is unlikely to have ended just now. */
void block_requests_mark_maybe_lost(struct block_requests *requests)
{
	intmap_for_each(entry, &requests->by_key) {
		for (struct pending_request *request = entry->value; request;
		     request = request->twin) {
			if (request->maybe_lost || !request->info.in_flight ||
			    requests->model->now_ns - request->info.issued_ns >=
				    MAYBE_LOST_LIMIT_NS)
				continue;
			disk_charge_busy(request->disk, requests->model->now_ns);
			request->disk->maybe_lost++;
			request->maybe_lost = true;
		}
	}
}

/* An expired request is still timed and charged if it does complete. */
static bool is_stale(const struct block_requests *requests, struct pending_request *request)
{
	uint64_t age_ns =
		requests->model->now_ns - MAX(request->queued_ns, request->info.issued_ns);

	if (request->maybe_lost && !request->expired && request->info.in_flight) {
		request->expired = age_ns > MAYBE_LOST_LIMIT_NS;
		if (request->expired)
			count_in_flight(request, -1, requests->model->now_ns);
		else
			confirm(request, requests->model->now_ns);
	}
	return (!request->info.in_flight || request->expired) && age_ns > QUEUED_LIMIT_NS;
}

void block_requests_drop_stale(struct block_requests *requests)
{
	g_autoptr(GArray) stale = g_array_new(false, false, sizeof(struct intmap_entry));

	intmap_for_each(entry, &requests->by_key) {
		for (struct pending_request *request = entry->value; request;
		     request = request->twin) {
			struct intmap_entry found = { entry->key, request };

			if (is_stale(requests, request))
				g_array_append_val(stale, found);
		}
	}
	for (guint i = 0; i < stale->len; i++) {
		struct intmap_entry *found = &g_array_index(stale, struct intmap_entry, i);

		drop(requests, found->key, found->value);
	}
}

void block_requests_rank(const struct block_requests *requests, struct snapshot *snapshot)
{
	intmap_for_each(entry, &requests->by_key) {
		for (struct pending_request *request = entry->value; request;
		     request = request->twin) {
			struct disk_request info = timed(request, requests->model->now_ns);

			if (info.in_flight && !request->expired)
				rank(requests, request,
				     bsearch(&request->disk->record, snapshot->disks,
					     snapshot->disk_count, sizeof(*snapshot->disks),
					     disk_record_compare),
				     &info);
		}
	}
}
