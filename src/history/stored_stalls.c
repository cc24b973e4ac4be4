/* SPDX-License-Identifier: MIT */
/* How stalls are stored, with their chains, and findings. */
#include "history/stored_interval.h"
#include "history/stored_types.h"
#include "state/public/wait_chain.h"

/* clang-format off */
#define STORED struct wait_link
static const struct stored_type stored_wait_link = { FIELDS(
	ONE(1, thread, OF(actor)),
	ONE(2, process_id, SERIAL),
	ONE(3, pid, SIGNED),
	ONE(4, command, INTERNED),
	ONE(5, evidence, BELOW(WAIT_EVIDENCE_COUNT)),
	ONE(6, variant, NUMBER),
	ONE(7, reason, BELOW(REASON_COUNT)),
	ONE(8, on, LABEL),
	ONE(9, object, NUMBER),
	ONE(10, stack, TO(callstack)),
	ONE(11, count, NUMBER),
	ONE(12, usual_ns, NUMBER),
	ONE(13, held_ns, NUMBER)) };
#undef STORED

#define STORED struct wait_root
static const struct stored_type stored_wait_root = { FIELDS(
	ONE(1, kind, BELOW(ROOT_OTHER + 1)),
	ONE(2, state, BELOW(STATE_STOPPED + 1)),
	ONE(3, reason, BELOW(REASON_COUNT)),
	ONE(4, signal, NUMBER),
	ONE(5, actor, OF(actor)),
	ONE(6, process_id, SERIAL),
	ONE(7, pid, SIGNED),
	ONE(8, command, INTERNED),
	ONE(9, behind, OF(actor)),
	ONE(10, name, LABEL),
	ONE(11, stack, TO(callstack)),
	ONE(12, ran, FLAG)) };
#undef STORED
/* clang-format on */

static bool has_links(void *chain, const struct rebase *rebase G_GNUC_UNUSED)
{
	return ((struct wait_chain *)chain)->length;
}

/* clang-format off */
#define STORED struct wait_chain
static const struct stored_type stored_wait_chain = { FIELDS(
	ONE(1, root, OF(wait_root)),
	FLEXIBLE(2, links, length, OF(wait_link), .capacity = CHAIN_LINKS)),
	.finish = has_links };
#undef STORED

#define STORED struct share
static const struct stored_type stored_share = { FIELDS(
	ONE(1, by, OF(actor)),
	ONE(2, command, INTERNED),
	ONE(3, ns, NUMBER)) };
#undef STORED

#define STORED struct stall
const struct stored_type stored_stall = { FIELDS(
	ONE(1, victim, OF(actor)),
	ONE(2, process_id, SERIAL),
	ONE(3, pid, SIGNED),
	ONE(4, selected, FLAG),
	ONE(5, ongoing, FLAG),
	ONE(6, kind, BELOW(STALL_KIND_COUNT)),
	ONE(7, reason, BELOW(REASON_COUNT)),
	ONE(8, cpu, NUMBER),
	ONE(9, waits, NUMBER),
	ONE(10, start_ns, MOMENT),
	ONE(11, duration_ns, NUMBER),
	ONE(12, irq_latency_ns, NUMBER),
	FIXED(13, culprits, COUNTED_BY(culprit_count), OF(share)),
	FIXED(14, commands, COUNTED_BY(command_count), OF(share)),
	FIXED(15, chain, COUNTED_BY(chain_length), OF(actor)),
	FIXED(16, chain_reasons, BELOW(REASON_COUNT)),
	FIXED(17, timeline, BELOW(STALL_CULPRITS)),
	ONE(18, device, LABEL),
	ONE(19, file, LABEL),
	ONE(20, wait_chain, TO(wait_chain))),
	.shared = true, .counted = true };
#undef STORED

#define STORED struct finding
const struct stored_type stored_finding = { FIELDS(
	ONE(1, kind, INTERNED, NEVER_NULL),
	ONE(2, id, SERIAL),
	ONE(3, subject, OF(actor)),
	ONE(4, process_id, SERIAL),
	ONE(5, pid, SIGNED),
	ONE(6, victims, NUMBER),
	ONE(7, cause, OF(actor)),
	ONE(8, cause_process_id, SERIAL),
	ONE(9, cause_pid, SIGNED),
	ONE(10, ongoing, FLAG),
	ONE(11, merely_busy, FLAG),
	ONE(12, function, LABEL),
	ONE(13, hint, LABEL),
	ONE(14, start_ns, MOMENT),
	ONE(15, duration_ns, NUMBER),
	ONE(16, lost_ns, NUMBER),
	ONE(17, text, LABEL, NEVER_NULL),
	ONE(18, stall, TO(stall))) };
#undef STORED
/* clang-format on */

static bool has_finding(void *entry, const struct rebase *rebase G_GNUC_UNUSED)
{
	return ((struct logged_finding *)entry)->finding.text;
}

/* clang-format off */
#define STORED struct logged_finding
const struct stored_type stored_logged_finding = { FIELDS(
	ONE(1, finding, OF(finding)),
	ONE(2, serial, SERIAL),
	ONE(3, worst_ns, MOMENT),
	ONE(4, last_ns, MOMENT),
	ONE(5, severity, NUMBER),
	ONE(6, times, NUMBER)),
	.finish = has_finding };
#undef STORED
/* clang-format on */
