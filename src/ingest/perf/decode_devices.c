/* SPDX-License-Identifier: MIT */
/* The records about interrupts and block requests. */
#include "ingest/perf/decoder.h"

#define SECTOR_BYTES 512

static bool is_first(struct decoder *decoder, enum name_space space, uint64_t id)
{
	uint64_t key = (uint64_t)space << 56 | id;

	return !intmap_get(&decoder->names, key) && !intmap_put(&decoder->names, key, decoder);
}

static char *irq_name(const struct record *record)
{
	const char *name = strchr(record->probe->name, ':') + 1;
	char handler[64];

	if (record->probe->kind == PROBE_VECTOR_ENTER)
		return g_strndup(name, strlen(name) - strlen("_entry"));
	return g_strdup(record_text(record, 1, handler, sizeof(handler)));
}

void decode_irq(struct decoder *decoder, const struct record *record)
{
	/* An entry and an exit for each kind, in the order of the kinds. */
	unsigned int place = record->probe->kind - PROBE_IRQ_ENTER;
	enum irq_kind kind = place / 2;
	bool exit = place % 2;
	uint32_t number = record_number(record, 0);

	if (!exit && kind != IRQ_SOFT && is_first(decoder, NAME_IRQ, name_irq_id(kind, number)))
		decoder_name(decoder, record, NAME_IRQ, name_irq_id(kind, number),
			     irq_name(record));

	struct event *event = record_push(decoder, record, exit ? EVENT_IRQ_EXIT : EVENT_IRQ_ENTER);

	event->irq.kind = kind;
	event->irq.number = number;
	event->irq.unhandled = record->probe->kind == PROBE_IRQ_EXIT && !record_number(record, 1);
}

static void name_disk(struct decoder *decoder, const struct record *record, uint32_t device)
{
	g_autofree char *link =
		g_strdup_printf("/sys/dev/block/%u:%u", device >> 20, device & 0xfffff);
	g_autofree char *target = g_file_read_link(link, NULL);

	if (target)
		decoder_name(decoder, record, NAME_DISK, device, g_path_get_basename(target));
}

/* An F for a flush beforehand, the operation's letter, then flags: "FWFS" is a write. */
static void parse_rwbs(const char *rwbs, struct event *event)
{
	const char *op = rwbs + (rwbs[0] == 'F' && rwbs[1] && strchr("RWDFNZ", rwbs[1]));

	event->block.op = *op == 'R'   ? BLOCK_READ
			  : *op == 'W' ? BLOCK_WRITE
			  : *op == 'F' ? BLOCK_FLUSH
				       : BLOCK_OTHER;
	event->block.flags = *op == 'R' || strchr(op, 'S') ? BLOCK_WAITED : 0;
}

void decode_block(struct decoder *decoder, const struct record *record)
{
	uint32_t device = record_number(record, 0);
	char buffer[16];
	const char *rwbs = record_text(record, 3, buffer, sizeof(buffer));
	enum probe_kind kind = record->probe->kind;

	/*
	 * A write that needs a flush is never inserted, and a worker issues it, so block_getrq is
	 * the only sight of its owner. Any other request could still be merged, and start
	 * elsewhere.
	 */
	if (!device ||
	    (kind == PROBE_BLOCK_GET && !(strchr(rwbs, 'F') && record_number(record, 2))))
		return;
	if (is_first(decoder, NAME_DISK, device))
		name_disk(decoder, record, device);

	/* The probes are in the order of the events. */
	struct event *event =
		record_push(decoder, record,
			    EVENT_BLOCK_QUEUE + MAX(kind, PROBE_BLOCK_INSERT) - PROBE_BLOCK_INSERT);

	event->block.device = device;
	event->block.sector = record_number(record, 1);
	event->block.bytes = record_number(record, 2) * SECTOR_BYTES;
	parse_rwbs(rwbs, event);
}
