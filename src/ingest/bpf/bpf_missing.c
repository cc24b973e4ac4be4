/* SPDX-License-Identifier: MIT */
/* Stands in for the BPF source in a build without it. configure says why in BPF_MISSING. */
#include "ingest/bpf/bpf_source.h"

struct bpf_loader *bpf_source_loader(struct source *kernel G_GNUC_UNUSED)
{
	return NULL;
}

void bpf_source_withdraw(struct source *kernel G_GNUC_UNUSED, uint32_t capabilities G_GNUC_UNUSED)
{
}

struct source *bpf_source_open(struct source_host *host G_GNUC_UNUSED, GError **error)
{
	g_set_error(
		error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
		"this tracetop was built without its BPF source (%s); build it again with libbpf 1.0 or later, clang and bpftool, or use --source=perf",
		BPF_MISSING);
	return NULL;
}

struct source *failure_source_open(struct source_host *host G_GNUC_UNUSED,
				   GError **error G_GNUC_UNUSED)
{
	return NULL;
}
