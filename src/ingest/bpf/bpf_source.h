/* SPDX-License-Identifier: MIT */
/* Lets the sources that work beside the BPF source reach its programs and maps. */
#pragma once

#include "ingest/source.h"

struct bpf_loader;

/* NULL unless `kernel` is the BPF source. The loader lasts until that source is closed. */
struct bpf_loader *bpf_source_loader(struct source *kernel);

/* Takes back capabilities whose probes have loaded but cannot run. Other sources ignore it. */
void bpf_source_withdraw(struct source *kernel, uint32_t capabilities);
