/* SPDX-License-Identifier: MIT */
/* Decodes the tracepoints of interrupts and block requests. */
#include "ingest/perf/perf_decoder.h"

#define SECTOR_BYTES 512

static bool needs_name(struct perf_decoder *decoder, uint64_t id)
{
	return !intmap_get(&decoder->named_irqs, id) &&
	       !intmap_put(&decoder->named_irqs, id, decoder);
}

static char *irq_name(const struct perf_record *record)
{
	const char *name = strchr(record->probe->name, ':') + 1;
	char handler[64];

	if (record->probe->kind == PROBE_VECTOR_ENTER)
		return g_strndup(name, strlen(name) - strlen("_entry"));
	return g_strdup(record_text(record, 1, handler, sizeof(handler)));
}

void perf_decode_irq(struct perf_decoder *decoder, const struct perf_record *record)
{
	/* enum perf_probe_kind has an entry and an exit for each enum irq_kind, in its order. */
	unsigned int place = record->probe->kind - PROBE_IRQ_ENTER;
	enum irq_kind kind = place / 2;
	bool exit = place % 2;
	uint32_t number = record_number(record, 0);

	if (!exit && kind != IRQ_SOFT && needs_name(decoder, name_irq_id(kind, number)))
		perf_decoder_push_name(decoder, record, NAME_IRQ, name_irq_id(kind, number),
				       irq_name(record));

	struct event *event = record_push(decoder, record, exit ? EVENT_IRQ_EXIT : EVENT_IRQ_ENTER);

	event->irq.kind = kind;
	event->irq.number = number;
	event->irq.unhandled = record->probe->kind == PROBE_IRQ_EXIT && !record_number(record, 1);
}

/* `rwbs` is an optional F for a preflush, the operation's letter, then flags: "FWFS" is a write. */
static void parse_rwbs(const char *rwbs, struct event *event)
{
	const char *op = rwbs + (rwbs[0] == 'F' && rwbs[1] && strchr("RWDFNZ", rwbs[1]));

	/* As /proc/diskstats counts: "DE" is a secure erase, and "N" with sectors writes zeroes. */
	if (*op == 'W' || (*op == 'D' && op[1] == 'E') || (*op == 'N' && event->block.bytes))
		event->block.op = BLOCK_WRITE;
	else
		event->block.op = *op == 'R'   ? BLOCK_READ
				  : *op == 'F' ? BLOCK_FLUSH
				  : *op == 'D' ? BLOCK_DISCARD
					       : BLOCK_OTHER;
	event->block.flags = *op == 'R' || strchr(op, 'S') ? BLOCK_WAITED : 0;
}

void perf_decode_block(struct perf_decoder *decoder, const struct perf_record *record)
{
	uint32_t device = record_number(record, 0);
	char buffer[16];
	const char *rwbs = record_text(record, 3, buffer, sizeof(buffer));
	enum perf_probe_kind kind = record->probe->kind;

	/*
	 * A write that needs a flush skips block_rq_insert and is issued by a kworker, so only
	 * block_getrq shows its owner. Other requests are ignored at block_getrq, because a merge
	 * may still change their first sector.
	 */
	if (!device ||
	    (kind == PROBE_BLOCK_GET && !(strchr(rwbs, 'F') && record_number(record, 2))))
		return;

	const char *name = proc_listing_use_disk(&decoder->listing, device);

	if (name)
		perf_decoder_push_name(decoder, record, NAME_DISK, device, g_strdup(name));

	/* PROBE_BLOCK_* are in the same order as EVENT_BLOCK_*. */
	struct event *event =
		record_push(decoder, record,
			    EVENT_BLOCK_QUEUE + MAX(kind, PROBE_BLOCK_INSERT) - PROBE_BLOCK_INSERT);

	event->block.device = device;
	event->block.sector = record_number(record, 1);
	event->block.bytes = record_number(record, 2) * SECTOR_BYTES;
	parse_rwbs(rwbs, event);
}
