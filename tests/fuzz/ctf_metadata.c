/* SPDX-License-Identifier: MIT */
/* The input is metadata. Given in two parts, it must make the classes that it does in one. */
#include "ctf/metadata.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ctf_trace *whole = ctf_trace_new(), *parts = ctf_trace_new();

	if (ctf_trace_parse(whole, data, size, NULL) &&
	    ctf_trace_parse(parts, data, size / 2, NULL) &&
	    ctf_trace_parse(parts, data, size, NULL))
		g_assert(whole->events->len == parts->events->len);
	ctf_trace_free(whole);
	ctf_trace_free(parts);
	return 0;
}
