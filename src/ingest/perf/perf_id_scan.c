/* SPDX-License-Identifier: MIT */
/* In a pid namespace: reads ahead of the decoder, to pair global tids with local ones. */
#include "ingest/perf/perf_decoder.h"

static void scan_sample(struct perf_decoder *decoder, struct perf_decoder_cpu *cpu,
			const struct perf_sample *sample)
{
	struct perf_record record = { .raw = perf_sample_raw(sample, 0) };

	record.probe = perf_probes_identify(&decoder->probes, record.raw);
	if (!record.probe)
		return;
	perf_threads_link_ids(&decoder->threads,
			      raw_field_signed(record.probe->tid, record.raw.data),
			      sample->id.local_pid, sample->id.local_tid);
	if (record.probe->kind == PROBE_SWITCH) {
		cpu->next_global_tid = record_number(&record, 3);
		cpu->child_tid = ID_UNKNOWN;
	} else if (record.probe->kind == PROBE_NEW_TASK) {
		perf_threads_link_ids(&decoder->threads, record_number(&record, 0), cpu->child_pid,
				      cpu->child_tid);
		cpu->child_tid = ID_UNKNOWN;
	}
}

/*
 * Pairs global tids from tracepoints with local ones from perf's side-band records.
 * PERF_RECORD_SWITCH_CPU_WIDE follows sched_switch, and PERF_RECORD_FORK precedes task_newtask.
 */
static void scan_record(struct perf_ring *ring, const struct perf_event_header *header)
{
	struct perf_decoder *decoder = ring->owner;
	struct perf_decoder_cpu *cpu = &decoder->cpus[ring->cpu];
	const int32_t *ids = (const int32_t *)(header + 1);

	if (header->size < sizeof(struct perf_sample))
		return;
	if (header->type == PERF_RECORD_SAMPLE) {
		scan_sample(decoder, cpu, (const void *)header);
	} else if (header->type == PERF_RECORD_FORK) {
		cpu->child_pid = ids[0];
		cpu->child_tid = ids[2];
	} else if (header->type != PERF_RECORD_EXIT) {
		if (header->type == PERF_RECORD_SWITCH_CPU_WIDE &&
		    header->misc & PERF_RECORD_MISC_SWITCH_OUT)
			perf_threads_link_ids(&decoder->threads, cpu->next_global_tid, ids[0],
					      ids[1]);
		cpu->next_global_tid = 0;
		cpu->child_tid = ID_UNKNOWN;
	}
}

void perf_decoder_scan_ids(struct perf_ring *ring)
{
	perf_ring_scan(ring, scan_record);
}
