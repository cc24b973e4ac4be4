/* SPDX-License-Identifier: MIT */
#include "state/public/idle_threads.h"

#include <glib.h>

#include "state/public/stat_table.h"
#include "state/public/thread_record.h"

#define PAGE_SLOTS 64

struct idle_entry {
	struct thread_identity identity;
	uint8_t state;
	uint8_t reason;
	uint16_t cpu;
};

struct idle_page {
	struct idle_entry *entries[PAGE_SLOTS];
	bool frozen; /* a snapshot shares the page; only the capture thread reads this */
};

struct idle_threads {
	GPtrArray *pages;
	GArray *free_slots; /* NULL in a frozen copy */
	size_t new_bytes;
};

static void entry_clear(void *entry)
{
	thread_identity_clear(&((struct idle_entry *)entry)->identity);
}

static void entry_unref(struct idle_entry *entry)
{
	if (entry)
		g_atomic_rc_box_release_full(entry, entry_clear);
}

static void page_clear(void *page)
{
	for (int i = 0; i < PAGE_SLOTS; i++)
		entry_unref(((struct idle_page *)page)->entries[i]);
}

static void page_unref(void *page)
{
	g_atomic_rc_box_release_full(page, page_clear);
}

struct idle_threads *idle_threads_new(void)
{
	struct idle_threads *idle_threads = g_new0(struct idle_threads, 1);

	idle_threads->pages = g_ptr_array_new_with_free_func(page_unref);
	idle_threads->free_slots = g_array_new(false, false, sizeof(uint32_t));
	return idle_threads;
}

void idle_threads_free(struct idle_threads *idle_threads)
{
	if (!idle_threads)
		return;
	g_ptr_array_unref(idle_threads->pages);
	if (idle_threads->free_slots)
		g_array_unref(idle_threads->free_slots);
	g_free(idle_threads);
}

static struct idle_entry **writable_slot(struct idle_threads *idle_threads, uint32_t slot)
{
	struct idle_page **page =
		(struct idle_page **)&idle_threads->pages->pdata[slot / PAGE_SLOTS];

	if ((*page)->frozen) {
		struct idle_page *copy = g_atomic_rc_box_new0(struct idle_page);

		for (int i = 0; i < PAGE_SLOTS; i++)
			if ((*page)->entries[i])
				copy->entries[i] = g_atomic_rc_box_acquire((*page)->entries[i]);
		page_unref(*page);
		*page = copy;
		idle_threads->new_bytes += sizeof(*copy);
	}
	return &(*page)->entries[slot % PAGE_SLOTS];
}

uint32_t idle_threads_add(struct idle_threads *idle_threads, const struct thread_identity *identity,
			  enum thread_state state, enum reason reason, uint16_t cpu)
{
	GArray *free_slots = idle_threads->free_slots;
	struct idle_entry *entry = g_atomic_rc_box_new0(struct idle_entry);

	if (!free_slots->len) {
		for (uint32_t slot = (idle_threads->pages->len + 1) * PAGE_SLOTS;
		     slot-- > idle_threads->pages->len * PAGE_SLOTS;)
			g_array_append_val(free_slots, slot);
		g_ptr_array_add(idle_threads->pages, g_atomic_rc_box_new0(struct idle_page));
	}

	uint32_t slot = g_array_index(free_slots, uint32_t, free_slots->len - 1);

	g_array_set_size(free_slots, free_slots->len - 1);
	thread_identity_copy(&entry->identity, identity);
	entry->state = state;
	entry->reason = reason;
	entry->cpu = cpu;
	*writable_slot(idle_threads, slot) = entry;
	idle_threads->new_bytes += sizeof(*entry);
	return slot;
}

void idle_threads_remove(struct idle_threads *idle_threads, uint32_t slot)
{
	entry_unref(g_steal_pointer(writable_slot(idle_threads, slot)));
	g_array_append_val(idle_threads->free_slots, slot);
}

struct idle_threads *idle_threads_freeze(struct idle_threads *idle_threads, size_t *bytes)
{
	struct idle_threads *copy = g_new0(struct idle_threads, 1);

	copy->pages = g_ptr_array_new_full(idle_threads->pages->len, page_unref);
	for (guint i = 0; i < idle_threads->pages->len; i++) {
		struct idle_page *page = idle_threads->pages->pdata[i];

		page->frozen = true;
		g_ptr_array_add(copy->pages, g_atomic_rc_box_acquire(page));
	}
	*bytes += idle_threads->new_bytes + idle_threads->pages->len * sizeof(void *);
	idle_threads->new_bytes = 0;
	return copy;
}

void idle_threads_for_each(const struct idle_threads *idle_threads, uint64_t length_ns,
			   void (*visit)(void *context, const struct thread_record *record,
					 bool idle),
			   void *context)
{
	struct stat_entry sleep = { .time.total_ns = length_ns, .wait.by = actor_none() };
	struct thread_record record = { .threads = 1, .stats.stat_table.rows = &sleep };

	for (guint i = 0; idle_threads && i < idle_threads->pages->len * PAGE_SLOTS; i++) {
		const struct idle_page *page = idle_threads->pages->pdata[i / PAGE_SLOTS];
		const struct idle_entry *entry = page->entries[i % PAGE_SLOTS];

		if (!entry)
			continue;

		bool asleep = entry->state != STATE_UNKNOWN;

		record.identity = entry->identity;
		record.state = entry->state;
		record.reason = entry->reason;
		record.cpu = entry->cpu;
		record.stats.counters.sleep_ns = asleep ? length_ns : 0;
		record.stats.counters.unknown_ns = asleep ? 0 : length_ns;
		record.stats.stat_table.count = asleep;
		sleep.key = wait_key(entry->reason, &sleep.wait.by);
		visit(context, &record, true);
	}
}
