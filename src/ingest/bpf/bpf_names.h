/* SPDX-License-Identifier: MIT */
/*
 * The text by which users know what a BPF record refers to. These functions keep no state, and the
 * caller frees each result that is not const.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "ingest/bpf/records.h"

char *bpf_name_file(const struct path_record *record);
char *bpf_name_cgroup(const struct path_record *record);
char *bpf_name_syscall(uint32_t id);
char *bpf_name_cpus(const __u64 *mask, uint32_t cpu_count); /* "0-3,8" */
const char *bpf_name_vector(enum irq_vector vector);
char *bpf_name_irq(const struct irq_name_record *record);
