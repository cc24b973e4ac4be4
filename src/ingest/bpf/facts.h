/* SPDX-License-Identifier: MIT */
/* Turns what the probes say of threads, files and devices into tracetop's terms and names. */
#pragma once

#include "ingest/bpf/probes.h"

enum task_state facts_task_state(uint32_t kernel_state);
enum file_kind facts_file_kind(uint16_t mode);
enum block_op facts_block_op(uint32_t kernel_op);

/* `affinity` is overwritten, and the result points to its text. It tells no state. */
struct task_info facts_of_thread(const struct probes *probes,
				 const struct thread_record_tail *record, GString *affinity);

/* The caller frees these. */
char *facts_file_path(const struct path_record *record);
char *facts_cgroup_path(const struct path_record *record);
char *facts_syscall_name(uint32_t id);
/* NULL if sysfs does not say. */
char *facts_irq_name(uint32_t number);
char *facts_disk_name(uint32_t device);
const char *facts_vector_name(uint32_t vector);
