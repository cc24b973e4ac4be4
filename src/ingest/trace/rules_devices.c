/* SPDX-License-Identifier: MIT */
/* Interrupts and block requests. */
#include "ingest/trace/translator_internal.h"

#define SECTOR_BYTES 512

enum {
	IRQ_NUMBER,
	IRQ_DETAIL
};

/* "x86_irq_vectors_local_timer_entry" and "irq_vectors:local_timer_entry" are "local_timer". */
static const char *vector_name(const struct ctf_event_class *class, size_t *length)
{
	const char *name = strstr(class->name, "irq_vectors") + strlen("irq_vectors:");
	const char *ending = strrchr(name, '_');

	*length = ending ? (size_t)(ending - name) : 0;
	return name;
}

static void name_irq(const struct trace_rule *rule, const struct ctf_record *record,
		     struct trace_batch *batch, uint64_t id)
{
	size_t length;
	const char *name = rule->variant == IRQ_VECTOR
				   ? vector_name(record->class, &length)
				   : ctf_text(record, &rule->fields[IRQ_DETAIL], &length);

	intmap_put(&rule->translator->named_irqs, id, rule->translator);
	if (length)
		batch_add_name(batch, NAME_IRQ, id, name, length);
}

static void apply_irq(const struct trace_rule *rule, const struct ctf_record *record,
		      struct trace_batch *batch)
{
	uint32_t number = rule_int(rule, record, IRQ_NUMBER, 0);
	uint64_t id = name_irq_id(rule->variant, number);
	struct event *event;

	if (rule->type == EVENT_IRQ_ENTER && rule->variant != IRQ_SOFT &&
	    !intmap_get(&rule->translator->named_irqs, id))
		name_irq(rule, record, batch, id);
	event = rule_emit(rule, record, batch, rule->type);
	event->irq.number = number;
	event->irq.kind = rule->variant;
	event->irq.unhandled = !rule_int(rule, record, IRQ_DETAIL, true);
}

/* As lttng-modules has them. perf has letters. */
enum rwbs_bit {
	RWBS_WRITE = 1 << 0,
	RWBS_DISCARD = 1 << 1,
	RWBS_READ = 1 << 2,
	RWBS_SYNC = 1 << 4 | 1 << 5, /* the first is a barrier, or SYNC itself before 2.1.2 */
	RWBS_SECURE = 1 << 7,
	RWBS_FLUSH = 1 << 8 | 1 << 10,
};

static uint32_t read_rwbs(const struct ctf_record *record, const struct ctf_ref *ref)
{
	size_t length;
	const char *letters = ctf_text(record, ref, &length);
	uint32_t bits = ctf_int(record, ref, 0);

	/* An F that is not first stands for FUA. */
	for (size_t i = 0; i < length; i++)
		bits |= letters[i] == 'W'	  ? RWBS_WRITE
			: letters[i] == 'D'	  ? RWBS_DISCARD
			: letters[i] == 'E'	  ? RWBS_SECURE
			: letters[i] == 'R'	  ? RWBS_READ
			: letters[i] == 'S'	  ? RWBS_SYNC
			: letters[i] == 'F' && !i ? RWBS_FLUSH
						  : 0;
	return bits;
}

/* Sorts requests as /proc/diskstats does, where erasing and zeroing are writes. */
static enum block_op block_op_of(uint32_t rwbs, uint32_t bytes)
{
	if (rwbs & RWBS_DISCARD)
		return rwbs & RWBS_SECURE ? BLOCK_WRITE : BLOCK_DISCARD;
	if (rwbs & RWBS_FLUSH && !bytes)
		return BLOCK_FLUSH;
	/* A request of no sectors that is no write is a command to the device itself. */
	if (!bytes)
		return rwbs & RWBS_WRITE ? BLOCK_WRITE : BLOCK_OTHER;
	return rwbs & RWBS_READ ? BLOCK_READ : BLOCK_WRITE;
}

enum {
	REQUEST_DEVICE,
	REQUEST_SECTOR,
	REQUEST_SECTORS,
	REQUEST_RWBS
};

/*
 * Before Linux 3.18 a request with no data has no completion. A flush then counts when it is
 * issued, and takes no time; early tracers mark it only by its sector.
 */
static void fix_empty_request(struct event *event)
{
	bool flush = event->block.op == BLOCK_FLUSH ||
		     (event->block.op == BLOCK_WRITE && event->block.sector == UINT64_MAX);

	if (event->type == EVENT_BLOCK_ISSUE && flush) {
		event->type = EVENT_BLOCK_COMPLETE;
		event->block.op = BLOCK_FLUSH;
	} else {
		event->type = EVENT_OTHER;
	}
}

static void apply_block(const struct trace_rule *rule, const struct ctf_record *record,
			struct trace_batch *batch)
{
	uint32_t rwbs = read_rwbs(record, &rule->fields[REQUEST_RWBS]);
	uint32_t device = rule_int(rule, record, REQUEST_DEVICE, 0);
	/* Commands that go to a controller and not to a disk have no device. */
	struct event *event = rule_emit(rule, record, batch, device ? rule->type : EVENT_OTHER);

	event->block.request = 0;
	event->block.device = device;
	event->block.bytes = (uint32_t)rule_int(rule, record, REQUEST_SECTORS, 0) * SECTOR_BYTES;
	event->block.op = rule->fields[REQUEST_RWBS].type ? block_op_of(rwbs, event->block.bytes)
							  : BLOCK_OTHER;
	event->block.flags = rwbs & (RWBS_SYNC | RWBS_READ | RWBS_FLUSH) ? BLOCK_WAITED : 0;
	event->block.sector = rule_int(rule, record, REQUEST_SECTOR, 0);
	if (device && !event->block.bytes && rule->info->release &&
	    rule->info->release < KERNEL_RELEASE(3, 18))
		fix_empty_request(event);
	/* A flush is issued at sector 0, and completes at the last that there could be. */
	if (event->block.op == BLOCK_FLUSH || event->block.sector == UINT64_MAX)
		event->block.sector = 0;
}

#define SOFTIRQ_ENTRY "softirq_entry|irq_softirq_entry"
#define SOFTIRQ_EXIT "softirq_exit|irq_softirq_exit"
#define REQUEST_FIELDS .fields = { "!dev", "!sector", "!nr_sector", "rwbs" }

const struct rule_template device_templates[] = {
	{ "irq_handler_entry", apply_irq, EVENT_IRQ_ENTER, IRQ_HARD, CAPABILITY_IRQS,
	  "irq_handler_exit", .fields = { "!irq", "name" } },
	{ "irq_handler_exit", apply_irq, EVENT_IRQ_EXIT, IRQ_HARD, .needs = "irq_handler_entry",
	  .fields = { "!irq", "?ret" } },
	{ SOFTIRQ_ENTRY, apply_irq, EVENT_IRQ_ENTER, IRQ_SOFT, CAPABILITY_IRQS, SOFTIRQ_EXIT,
	  .fields = { "!vec" } },
	{ SOFTIRQ_EXIT, apply_irq, EVENT_IRQ_EXIT, IRQ_SOFT, .needs = SOFTIRQ_ENTRY,
	  .fields = { "!vec" } },
	{ "block_rq_insert", apply_block, EVENT_BLOCK_QUEUE, .needs = "block_rq_complete",
	  REQUEST_FIELDS },
	{ "block_rq_issue", apply_block, EVENT_BLOCK_ISSUE, .capability = CAPABILITY_BLOCK,
	  .needs = "block_rq_complete", REQUEST_FIELDS },
	{ "block_rq_requeue", apply_block, EVENT_BLOCK_REQUEUE, REQUEST_FIELDS },
	{ "block_rq_merge", apply_block, EVENT_BLOCK_MERGE, REQUEST_FIELDS },
	{ "block_rq_complete", apply_block, EVENT_BLOCK_COMPLETE, .needs = "block_rq_issue",
	  REQUEST_FIELDS },
	{ 0 },
};

const struct rule_template vector_templates[] = {
	{ NULL, apply_irq, EVENT_IRQ_ENTER, IRQ_VECTOR, CAPABILITY_IRQS, .fields = { "!vector" } },
	{ NULL, apply_irq, EVENT_IRQ_EXIT, IRQ_VECTOR, .fields = { "!vector" } },
};
