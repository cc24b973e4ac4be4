/* SPDX-License-Identifier: MIT */
/* What the BPF loader must know of the running kernel. It is found out once, on the main thread. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "ingest/bpf/records.h"

#define BPF_KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct bpf_kernel {
	GHashTable *tracepoints; /* their names */
	GHashTable *iterators; /* the names of their kinds, such as "task" */
	bool has_rdonly_cast;
	bool has_task_pt_regs;
	bool has_user_workers; /* vhost's threads belong to their process, from Linux 6.4 */
	bool throttles_tasks; /* a cgroup's quota holds back single threads... */
	bool throttles_queues; /* ...or whole run queues */
	bool preempts_probes;
	bool counts_bytes; /* of each thread's reads and writes */
	bool counts_disk_bytes;
	enum uring_result uring_result;
	uint32_t signal_flags;
	uint32_t request_waited_mask;
	uint32_t request_in_flush_mask;
	uint32_t request_flushes_mask;
};

/* False, with errno set, if the kernel's BTF cannot be read. Clear `kernel` in either case. */
bool bpf_kernel_inspect(struct bpf_kernel *kernel);
void bpf_kernel_clear(struct bpf_kernel *kernel);
