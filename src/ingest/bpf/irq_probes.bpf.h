/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The probes of IRQs, vectors and softirqs. Each entry and exit is a record, with one exception.
 *
 * A thread that sends over loopback or veth runs a NET_RX softirq of its own for each packet, and
 * timing them all would cost a saturated server several percent. So while the reader asks for it,
 * only a random sample of those is timed, and the rest are counted. No wake-up loses its cause by
 * that, since one in a thread's own softirq belongs to the thread.
 */
#pragma once

#include "attach.bpf.h"
#include "tasks.bpf.h"

/* Fewer than this many go untimed between two samples, and half as many on average. */
#define UNTIMED_RUN_LIMIT 64

/* `action` is the first of the IRQ's handlers, which are run in turn. */
static __always_inline void name_irq(__u32 number, const struct irqaction *action)
{
	__u32 *named = &globals.named_irqs[number % LENGTH(globals.named_irqs)];
	struct ring_claim claim;
	struct irq_name_record *record =
		*named != number + 1 ? reserve(sizeof(*record), &claim) : NULL;

	if (!record)
		return;
	/* Past the last handler these reads fail, which leaves empty names. */
	for (int i = 0; i < SHARED_IRQ_HANDLERS; i++, action = BPF_CORE_READ(action, next))
		bpf_probe_read_kernel_str(record->handlers[i], sizeof(*record->handlers),
					  BPF_CORE_READ(action, name));
	commit(&claim, RECORD_IRQ_NAME, number);
	*named = number + 1;
}

PROBE(irq_handler_entry)
{
	name_irq(args[0], (void *)args[1]);
	return emit(RECORD_IRQ_ENTER, IRQ_ARG(IRQ_HARD, 0, args[0]));
}

/* The tick is one of these interrupts, so a thread that never leaves its CPU is reported too. */
static __always_inline int exit_interrupt(__u32 arg)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (control)
		control->softirqs.next_is_own = false;
	report_usage_if_due();
	return emit(RECORD_IRQ_EXIT, arg);
}

PROBE(irq_handler_exit)
{
	return exit_interrupt(IRQ_ARG(IRQ_HARD, 0, args[0]));
}

#define VECTOR_PROBES(name, vector)                                                       \
	PLAIN_PROBE(name##_entry, RECORD_IRQ_ENTER, IRQ_ARG(IRQ_VECTOR, vector, args[0])) \
	PROBE(name##_exit)                                                                \
	{                                                                                 \
		return exit_interrupt(IRQ_ARG(IRQ_VECTOR, vector, args[0]));              \
	}

/* clang-format off */
VECTOR_PROBES(local_timer, VECTOR_TIMER)
VECTOR_PROBES(reschedule, VECTOR_RESCHEDULE)
VECTOR_PROBES(call_function, VECTOR_CALL)
VECTOR_PROBES(call_function_single, VECTOR_CALL_SINGLE)
VECTOR_PROBES(irq_work, VECTOR_IRQ_WORK)
VECTOR_PROBES(x86_platform_ipi, VECTOR_PLATFORM)
/* clang-format on */

static __always_inline __u16 take_untimed_softirqs(struct ring_control *control)
{
	__u16 count = control->softirqs.untimed;

	control->softirqs.untimed = 0;
	return count;
}

PROBE(softirq_entry)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (!control)
		return 0;

	struct softirq_sampling *sampling = &control->softirqs;
	bool is_own = args[0] == SOFTIRQ_NET_RX && sampling->next_is_own;

	sampling->in_untimed = is_own && sampling->skips_left;
	if (sampling->in_untimed) {
		sampling->skips_left--;
		sampling->untimed++;
		return 0;
	}
	if (!is_own || !READ_ONCE(control->samples_softirqs) || globals.syscalls_traced)
		return emit(RECORD_IRQ_ENTER, IRQ_ARG(IRQ_SOFT, 0, args[0]));
	sampling->skips_left = bpf_get_prandom_u32() % UNTIMED_RUN_LIMIT;
	return emit(RECORD_SAMPLED_SOFTIRQ, take_untimed_softirqs(control));
}

PROBE(softirq_exit)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (control && args[0] == SOFTIRQ_NET_RX) {
		if (control->softirqs.in_untimed)
			return 0;
		control->softirqs.next_is_own = !is_kernel_thread(bpf_get_current_task_btf());
	}
	return emit(RECORD_IRQ_EXIT, IRQ_ARG(IRQ_SOFT, 0, args[0]));
}
