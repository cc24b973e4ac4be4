/* SPDX-License-Identifier: MIT */
/*
 * Reads the memory use and the limits of cgroups from cgroup v2's files. The process source does
 * this on a worker, for the cgroups of the processes that it reads.
 */
#pragma once

#include "event/event_queue.h"

/*
 * An fd of the root of the cgroups, as tracetop's events name them. It is -1 if that is not
 * mounted at /sys/fs/cgroup, or has no memory controller.
 */
int cgroup_reader_open(int proc_fd);

/* Of struct process_want, gives an array of struct cgroup_memory_sample. The caller unrefs it. */
GArray *cgroup_reader_read(int root_fd, const GArray *wants);

/* On the capture thread: makes an event of each sample, and takes its path. `samples` may be NULL.
 */
void cgroup_reader_queue(struct event_queue *queue, uint64_t time_ns, GArray *samples);
