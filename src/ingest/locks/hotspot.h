/* SPDX-License-Identifier: MIT */
/*
 * Learns where a running HotSpot JVM keeps its threads and locks, from the tables that it exports
 * for debuggers. It reads the JVM's memory and does not stop it. That can block, so a worker calls
 * it.
 */
#pragma once

#include <stdbool.h>

#include "ingest/bpf/lock_jvm_layout.h"

/* Fills in `jvm->layout`. False if the process is no JVM that the probes could read. */
bool hotspot_read_layout(struct jvm_entry *jvm);
