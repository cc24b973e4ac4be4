/* SPDX-License-Identifier: MIT */
/*
 * The stack source's side of the stack probes (stack_probes.bpf.h). It has descriptors of its own
 * for their maps, so a worker that is stuck may outlive the BPF source. It is opened and closed on
 * the main thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ingest/source.h"
#include "ingest/stacks/stack_record.h"

struct stack_maps {
	struct stack_control *control;
	int sample_fd; /* the program for cpu-clock events */
	int scan_fd; /* the task iterator's program, or -1 */

	int ring_fd;
	int pythons_fd;
	struct ring_buffer *ring;
	struct bpf_link *kprobe;
	int64_t clock_offset_ns;
	GQueue *destination; /* during stack_maps_read() */
};

/* Switches the probes on. NULL if the kernel source is not BPF, or cannot run them. */
struct stack_maps *stack_maps_open(struct source *kernel, uint32_t sample_period_ns);
/* Switches them off. Any thread. */
void stack_maps_stop(struct stack_maps *maps);
/* Detaches the kprobe, which takes the kernel a while. */
void stack_maps_detach(struct stack_maps *maps);
void stack_maps_close(struct stack_maps *maps);

/*
 * The namer's worker. Appends the probes' copies to `copies`, for g_free(), with their times by
 * clock_now_ns(). Returns how many more the probes have left out since the last call.
 */
uint64_t stack_maps_read(struct stack_maps *maps, GQueue *copies);
/* The namer's worker. Tells the probes how to list a process's Python frames, or NULL for not. */
void stack_maps_set_python(struct stack_maps *maps, int32_t pid,
			   const struct python_process *python);

/*
 * The scan's worker. Runs the task iterator over one thread, over one process, or, if both ids are
 * 0, over all. It waits for each process's memory map.
 */
void stack_maps_scan(struct stack_maps *maps, int32_t pid, int32_t tid);
