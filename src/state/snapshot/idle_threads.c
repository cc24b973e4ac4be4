/* SPDX-License-Identifier: MIT */
#include "state/snapshot/idle_threads.h"

#include "state/snapshot/thread_record.h"

#define PAGE_SLOTS 64

struct entry {
	struct thread_identity identity;
	uint8_t state;
	uint8_t reason;
	uint16_t cpu;
};

struct page {
	struct entry *entries[PAGE_SLOTS];
	bool frozen; /* read by the state's thread alone */
};

struct roster {
	GPtrArray *pages;
	GArray *free_slots; /* NULL in a frozen copy */
	size_t new_bytes;
};

static void entry_clear(void *entry)
{
	identity_clear(&((struct entry *)entry)->identity);
}

static void entry_unref(struct entry *entry)
{
	if (entry)
		g_atomic_rc_box_release_full(entry, entry_clear);
}

static void page_clear(void *page)
{
	for (int i = 0; i < PAGE_SLOTS; i++)
		entry_unref(((struct page *)page)->entries[i]);
}

static void page_unref(void *page)
{
	g_atomic_rc_box_release_full(page, page_clear);
}

struct roster *roster_new(void)
{
	struct roster *roster = g_new0(struct roster, 1);

	roster->pages = g_ptr_array_new_with_free_func(page_unref);
	roster->free_slots = g_array_new(false, false, sizeof(uint32_t));
	return roster;
}

void roster_free(struct roster *roster)
{
	if (!roster)
		return;
	g_ptr_array_unref(roster->pages);
	if (roster->free_slots)
		g_array_unref(roster->free_slots);
	g_free(roster);
}

static struct entry **writable_slot(struct roster *roster, uint32_t slot)
{
	struct page **page = (struct page **)&roster->pages->pdata[slot / PAGE_SLOTS];

	if ((*page)->frozen) {
		struct page *copy = g_atomic_rc_box_new0(struct page);

		for (int i = 0; i < PAGE_SLOTS; i++)
			if ((*page)->entries[i])
				copy->entries[i] = g_atomic_rc_box_acquire((*page)->entries[i]);
		page_unref(*page);
		*page = copy;
		roster->new_bytes += sizeof(*copy);
	}
	return &(*page)->entries[slot % PAGE_SLOTS];
}

void roster_add(struct roster *roster, struct thread *thread)
{
	GArray *free_slots = roster->free_slots;
	struct entry *entry = g_atomic_rc_box_new0(struct entry);

	if (!free_slots->len) {
		for (uint32_t slot = (roster->pages->len + 1) * PAGE_SLOTS;
		     slot-- > roster->pages->len * PAGE_SLOTS;)
			g_array_append_val(free_slots, slot);
		g_ptr_array_add(roster->pages, g_atomic_rc_box_new0(struct page));
	}
	thread->roster_slot = g_array_index(free_slots, uint32_t, free_slots->len - 1);
	g_array_set_size(free_slots, free_slots->len - 1);

	identity_copy(&entry->identity, thread_identity(thread));
	entry->state = thread->state;
	entry->reason = thread->reason;
	entry->cpu = thread->cpu;
	*writable_slot(roster, thread->roster_slot) = entry;
	roster->new_bytes += sizeof(*entry);
}

void roster_remove(struct roster *roster, struct thread *thread)
{
	if (thread->roster_slot == ROSTER_NO_SLOT)
		return;
	entry_unref(g_steal_pointer(writable_slot(roster, thread->roster_slot)));
	g_array_append_val(roster->free_slots, thread->roster_slot);
	thread->roster_slot = ROSTER_NO_SLOT;
}

struct roster *roster_freeze(struct roster *roster, size_t *bytes)
{
	struct roster *copy = g_new0(struct roster, 1);

	copy->pages = g_ptr_array_new_full(roster->pages->len, page_unref);
	for (guint i = 0; i < roster->pages->len; i++) {
		struct page *page = roster->pages->pdata[i];

		page->frozen = true;
		g_ptr_array_add(copy->pages, g_atomic_rc_box_acquire(page));
	}
	*bytes += roster->new_bytes + roster->pages->len * sizeof(void *);
	roster->new_bytes = 0;
	return copy;
}

void roster_for_each(const struct roster *roster, uint64_t length_ns,
		     void (*visit)(void *context, const struct thread_record *record, bool resting),
		     void *context)
{
	struct tally sleep = { .time.total_ns = length_ns, .wait.by = party_none() };
	struct thread_record record = { .threads = 1, .account.ledger.rows = &sleep };

	for (guint i = 0; roster && i < roster->pages->len * PAGE_SLOTS; i++) {
		const struct page *page = roster->pages->pdata[i / PAGE_SLOTS];
		const struct entry *entry = page->entries[i % PAGE_SLOTS];

		if (!entry)
			continue;

		bool asleep = entry->state == STATE_SLEEPING;

		record.identity = entry->identity;
		record.state = entry->state;
		record.reason = entry->reason;
		record.cpu = entry->cpu;
		record.account.figures.sleep_ns = asleep ? length_ns : 0;
		record.account.figures.unknown_ns = asleep ? 0 : length_ns;
		record.account.ledger.count = asleep;
		sleep.key = wait_key(entry->reason, &sleep.wait.by);
		visit(context, &record, true);
	}
}
