/* SPDX-License-Identifier: MIT */
/*
 * Tells the probes which arguments of each syscall to copy, and turns the copies into text. It
 * keeps no state, so any thread may call it.
 */
#pragma once

#include "ingest/bpf/records.h"
#include "ingest/source.h"

/* For the syscall with this id and name, once its class is in `settings`. */
void bpf_arguments_classify(struct probe_settings *settings, uint32_t id, const char *name,
			    const struct source_config *config);

/* NULL if the probe had none. The caller frees them. */
char *bpf_arguments_first(const struct arguments_record *record);
char *bpf_arguments_second(const struct arguments_record *record);
