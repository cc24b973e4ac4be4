/* SPDX-License-Identifier: MIT */
/*
 * Which UST events the user wants, and what is known of each class of them. It owns the parsed
 * metadata of every tracing session so far, since payloads may be decoded long after their rings
 * have gone. It belongs to the ingest thread.
 */
#pragma once

#include "ingest/ust/ust_event.h"
#include "ingest/source.h"

/* Captured whatever the user asks for: they say where each binary is loaded. */
#define UST_BINARY_EVENTS                                                                     \
	"lttng_ust_statedump:bin_info", "lttng_ust_statedump:build_id", "lttng_ust_lib:load", \
		"lttng_ust_lib:build_id", "lttng_ust_lib:unload"

/* The `user` of each struct ctf_event_class. */
struct ust_class {
	struct ctf_ust_class contexts;
	uint32_t name;
	bool wanted;
	bool about_binaries;
};

struct ust_catalog;

/* Starts with the configuration's patterns. */
struct ust_catalog *ust_catalog_new(struct source_host *host);
void ust_catalog_free(struct ust_catalog *catalog);

/* Wants these events too, even if they were excluded. */
void ust_catalog_choose(struct ust_catalog *catalog, const char *pattern);

struct ctf_trace *ust_catalog_new_trace(struct ust_catalog *catalog);
/* Takes all of a trace's metadata so far, and names the classes that are new in it. */
bool ust_catalog_parse(struct ust_catalog *catalog, struct ctf_trace *trace, const void *metadata,
		       size_t size, GError **error);

/* Tells the user of each pattern that has matched nothing since before `since_ns`. */
void ust_catalog_report_unmatched(struct ust_catalog *catalog, uint64_t since_ns);
