/* SPDX-License-Identifier: MIT */
#include "state/io/disk_tracker.h"

#include <stdlib.h>

#include "base/label.h"
#include "state/io/block_requests.h"

struct disk_state {
	struct tracker tracker;
	struct intmap by_device;
	struct block_requests requests;
};

static void on_block(void *self, struct cpu *cpu, const struct event *event)
{
	struct disk_state *disks = self;
	struct disk *disk = disk_get(&disks->by_device, event->block.device);

	if (disk)
		block_requests_take(&disks->requests, disk, cpu, event);
	else if (event->block.device && event->type == EVENT_BLOCK_COMPLETE)
		disks->tracker.model->left_out[LEFT_OUT_REQUESTS]++;
}

bool disk_tracker_has_requests(const struct model *model, const struct thread *thread)
{
	const struct disk_state *disks = model_tracker(model, &disk_tracker);

	return intmap_get(&disks->requests.counts_by_owner, thread->identity.self.id);
}

/* An fsync writes its data, and then sleeps again for the journal of the same disk. */
uint32_t disk_tracker_device_of(const struct thread *thread)
{
	if (thread->reason != REASON_DISK && thread->reason != REASON_FAULT)
		return 0;
	return thread->device ?: thread->syscall.start_ns ? thread->syscall.device : 0;
}

void disk_tracker_blame(struct model *model, const struct thread *thread, uint32_t device,
			struct shares *culprits)
{
	const struct disk_state *disks = model_tracker(model, &disk_tracker);
	const struct disk *disk = intmap_get(&disks->by_device, device);
	struct actor itself = {
		.id = device, .tid = NO_ID, .kind = ACTOR_DISK, .policy = POLICY_UNKNOWN
	};
	uint64_t sleep_ns = model->now_ns - thread->began_ns;
	struct shares users = { 0 };

	g_strlcpy(itself.name, name_table_disk(&model->names, device) ?: "", sizeof(itself.name));
	if (disk)
		block_requests_users(&disks->requests, disk, thread->began_ns, &users);

	uint64_t total_ns = MAX(shares_total_ns(&users), sleep_ns);

	shares_init(culprits);
	culprits->others_ns = (unsigned __int128)sleep_ns * users.others_ns / total_ns;
	for (const struct share *user = users.items; user < users.items + users.count; user++)
		if (user->by.kind != ACTOR_NONE && !actor_equal(&user->by, &thread->identity.self))
			shares_add(culprits, &user->by, user->command,
				   (unsigned __int128)sleep_ns * user->ns / total_ns);
	shares_add(culprits, &itself, NULL, sleep_ns - shares_total_ns(culprits));
}

static void init(void *self)
{
	((struct disk_state *)self)->requests.model = tracker_model(self);
}

static void clear(void *self)
{
	struct disk_state *disks = self;

	intmap_clear(&disks->by_device, disk_free);
	block_requests_clear(&disks->requests);
}

static void begin(void *self)
{
	intmap_for_each(entry, &((struct disk_state *)self)->by_device)
		disk_reset(entry->value, tracker_model(self)->now_ns);
}

static void loss(void *self, enum loss_kind kind)
{
	struct disk_state *disks = self;

	if (kind == LOSS_FEW_EVENTS) {
		block_requests_mark_maybe_lost(&disks->requests);
		return;
	}
	block_requests_clear(&disks->requests);
	intmap_for_each(entry, &disks->by_device) {
		struct disk *disk = entry->value;

		disk_charge_busy(disk, tracker_model(self)->now_ns);
		disk->record.in_flight = disk->maybe_lost = 0;
	}
}

static void report(struct disk_state *disks, struct snapshot *snapshot, bool total)
{
	struct name_table *names = &disks->tracker.model->names;

	if (!disks->by_device.count)
		return;
	snapshot->disks = g_new0(struct disk_record, disks->by_device.count);
	intmap_for_each(entry, &disks->by_device) {
		struct disk *disk = entry->value;
		struct disk_record *record = &snapshot->disks[snapshot->disk_count++];

		record->device = disk->record.device;
		record->name = label_ref(name_table_disk(names, record->device));
		disk_record_merge(record, total ? &disk->total : &disk->record);
		snapshot->bytes +=
			sizeof(*record) +
			(record->queue.capacity + record->latency.capacity) * sizeof(uint64_t);
	}
	qsort(snapshot->disks, snapshot->disk_count, sizeof(*snapshot->disks), disk_record_compare);
	block_requests_rank(&disks->requests, snapshot);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct disk_state *disks = self;

	block_requests_drop_stale(&disks->requests);
	intmap_for_each(entry, &disks->by_device) {
		struct disk *disk = entry->value;

		disk_charge_busy(disk, tracker_model(self)->now_ns);
		disk_record_merge(&disk->total, &disk->record);
	}
	report(disks, snapshot, false);
	begin(disks);
}

static void totals(void *self, struct snapshot *snapshot)
{
	report(self, snapshot, true);
}

const struct tracker_ops disk_tracker = {
	.size = sizeof(struct disk_state),
	.events =
		(const struct subscription[]){
			{ EVENT_BLOCK_QUEUE, on_block, CPU_REQUIRED },
			{ EVENT_BLOCK_ISSUE, on_block, CPU_REQUIRED },
			{ EVENT_BLOCK_REQUEUE, on_block, CPU_REQUIRED },
			{ EVENT_BLOCK_MERGE, on_block, CPU_REQUIRED },
			{ EVENT_BLOCK_COMPLETE, on_block, CPU_REQUIRED },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.begin = begin,
	.loss = loss,
	.end_interval = end_interval,
	.totals = totals,
};
