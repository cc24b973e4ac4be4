/* SPDX-License-Identifier: MIT */
#include "ingest/counters/counter_reader.h"

#include <inttypes.h>

#include "base/clock.h"

/* Costs, in cells read: of touching a row's memory at all, and of reporting a counter. */
#define ROW_COST 128
#define COUNTER_COST 64
#define VALUE_TRIES 4

struct slot_state {
	uint64_t generation; /* which use of the slot `last` is of, from 1 */
	bool open; /* it has been reported, and not yet as gone */
	struct counter_reading last;
};

bool counter_header_check(const struct counter_header *header, uint64_t file_size, GError **error)
{
	uint32_t version = __atomic_load_n(&header->version, __ATOMIC_RELAXED);

	if (file_size < sizeof(*header))
		return error_set(error, ERROR_FAILED, "their page is truncated");
	if (memcmp(header->magic, COUNTER_PAGE_MAGIC, sizeof(header->magic)) != 0)
		return error_set(error, ERROR_FAILED, "their page's header is corrupt");
	if (version != COUNTER_PAGE_VERSION)
		return error_set(error, ERROR_UNSUPPORTED,
				 "their page is of version %u, and this tracetop reads version %d",
				 version, COUNTER_PAGE_VERSION);
	if (file_size != sizeof(struct counter_page))
		return error_set(error, ERROR_FAILED, "their page has %" PRIu64 " bytes, not %zu",
				 file_size, sizeof(struct counter_page));
	return true;
}

bool counter_reader_check(struct counter_reader *reader, uint64_t *cost, GError **error)
{
	const struct counter_header *header = &reader->page->header;
	uint32_t slot_end = __atomic_load_n(&header->slot_end, __ATOMIC_ACQUIRE);
	uint32_t row_end = __atomic_load_n(&header->row_end, __ATOMIC_ACQUIRE);
	uint32_t refused = __atomic_load_n(&header->refused, __ATOMIC_RELAXED);

	if (!counter_header_check(header, sizeof(struct counter_page), error))
		return false;
	if (slot_end < MAX(reader->slot_end, 1) || slot_end > COUNTER_SLOTS ||
	    row_end < MAX(reader->row_end, 1) || row_end > COUNTER_ROWS)
		return error_set(error, ERROR_FAILED,
				 "their page is corrupt: it claims %u slots and %u rows", slot_end,
				 row_end);
	reader->slot_end = slot_end;
	reader->row_end = row_end;
	reader->missed += refused - MIN(refused, reader->refused);
	reader->refused = MAX(refused, reader->refused);
	*cost = (uint64_t)row_end * (slot_end + ROW_COST) + (uint64_t)slot_end * COUNTER_COST;
	return true;
}

static void end_counter(struct slot_state *state, GArray *readings)
{
	if (!state->open)
		return;
	state->open = false;
	state->last.sample.gone = true;
	g_array_append_val(readings, state->last);
}

/* A set may have summed a row that was added after the check, so the rows are counted again. */
static bool read_value(const struct counter_reader *reader, uint32_t index, int64_t *value)
{
	const uint32_t *row_end = &reader->page->header.row_end;

	for (int i = 0; i < VALUE_TRIES; i++) {
		uint32_t rows = __atomic_load_n(row_end, __ATOMIC_ACQUIRE);

		if (rows <= MIN(reader->row_end + ROW_COST, COUNTER_ROWS) &&
		    counter_page_value(reader->page, index, rows, value) &&
		    rows == __atomic_load_n(row_end, __ATOMIC_ACQUIRE))
			return true;
	}
	return false;
}

/* Fails if the slot is empty or being changed, which is for good if its process died meanwhile. */
static bool copy_slot(const struct counter_reader *reader, uint32_t index,
		      struct counter_slot *copy, int64_t *value)
{
	const struct counter_slot *slot = &reader->page->slots[index];
	uint64_t sequence = __atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE);

	if (sequence % COUNTER_PHASES < COUNTER_LIVE || !read_value(reader, index, value))
		return false;
	*copy = *slot;
	copy->sequence = sequence;
	/* Pairs with the fences around the owner's change of phase. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&slot->sequence, __ATOMIC_RELAXED) / COUNTER_PHASES ==
	       sequence / COUNTER_PHASES;
}

static bool is_name(const char *text)
{
	return text[0] && memchr(text, '\0', COUNTER_NAME_SIZE);
}

/*
 * When a counter was created, by our clock, or 0 if unknown. The page's own time may be impossible:
 * the time namespace of a process that has ended cannot be found out.
 */
static uint64_t creation_time(const struct counter_reader *reader, const struct counter_slot *slot)
{
	uint64_t created_ns = slot->created_ns + reader->clock_offset_ns, now_ns = clock_now_ns();

	if (!slot->created_ns)
		return 0;
	/* A page that waited in the socket's queue counts in the interval in which it is first
	 * read. */
	if (created_ns <= now_ns && (!reader->absent_ns || created_ns >= reader->since_ns))
		return MAX(created_ns, reader->absent_ns);
	return reader->absent_ns ? now_ns : 0;
}

static void begin_counter(struct counter_reader *reader, struct slot_state *state,
			  const struct counter_slot *slot, uint64_t id)
{
	uint64_t generation = slot->sequence / COUNTER_PHASES + 1;

	/* A skipped generation is a counter that came and went since the last read. */
	if (reader->absent_ns && generation > state->generation)
		reader->missed += MIN(generation - state->generation - 1, UINT32_MAX);
	state->generation = generation;
	state->last.sample = (struct counter_sample){
		.id = id,
		.initial = slot->initial,
		.created_ns = creation_time(reader, slot),
	};
	memcpy(state->last.provider, slot->provider, COUNTER_NAME_SIZE);
	memcpy(state->last.name, slot->name, COUNTER_NAME_SIZE);
}

bool counter_reader_read(struct counter_reader *reader, bool ended, uint64_t *last_id,
			 GArray *readings, GError **error)
{
	uint64_t began_ns = clock_now_ns();

	if (!reader->states)
		reader->states = g_array_new(false, true, sizeof(struct slot_state));
	g_array_set_size(reader->states, reader->slot_end - 1);
	for (uint32_t index = 1; index < reader->slot_end; index++) {
		struct slot_state *state =
			&g_array_index(reader->states, struct slot_state, index - 1);
		struct counter_slot slot;
		int64_t value;

		if (!copy_slot(reader, index, &slot, &value))
			continue;
		if (!is_name(slot.provider) || !is_name(slot.name))
			return error_set(error, ERROR_FAILED,
					 "their page is corrupt: counter %u has no name", index);
		bool gone = slot.sequence % COUNTER_PHASES == COUNTER_GONE;

		if (state->generation != slot.sequence / COUNTER_PHASES + 1) {
			end_counter(state, readings);
			begin_counter(reader, state, &slot, ++*last_id);
			state->open = !gone || state->last.sample.created_ns >= reader->since_ns;
		}
		state->last.sample.local_pid = reader->local_pid;
		state->last.sample.value = value;
		memcpy(state->last.comm, reader->comm, COMM_SIZE);
		if (gone || ended)
			end_counter(state, readings);
		else if (state->open)
			g_array_append_val(readings, state->last);
	}
	reader->since_ns = 0;
	reader->absent_ns = began_ns;
	return true;
}

void counter_reader_finish(struct counter_reader *reader, GArray *readings)
{
	if (!reader->states)
		return;
	for (guint i = 0; i < reader->states->len; i++)
		end_counter(&g_array_index(reader->states, struct slot_state, i), readings);
	g_clear_pointer(&reader->states, g_array_unref);
}
