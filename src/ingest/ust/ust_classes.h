/* SPDX-License-Identifier: MIT */
/*
 * The UST event classes seen so far, and which of them the user's patterns select. It owns the
 * parsed metadata of every tracing session, since payloads may be decoded long after their rings
 * have gone. The UST source owns it, on the capture thread.
 */
#pragma once

#include "ingest/source.h"
#include "ingest/ust/ust_event.h"

/* Captured whatever the user asks for: they say where each binary is loaded. */
#define UST_BINARY_EVENTS                                                                     \
	"lttng_ust_statedump:bin_info", "lttng_ust_statedump:build_id", "lttng_ust_lib:load", \
		"lttng_ust_lib:build_id", "lttng_ust_lib:unload"

/* The `user` of each struct ctf_event_class. */
struct ust_class {
	struct ctf_ust_class contexts;
	struct ctf_ref
		time_ns; /* the context with the inode number of the writer's time namespace */
	uint32_t name;
	bool wanted;
	bool locates_binary;
};

struct ust_classes;

/* Starts with the configuration's patterns. */
struct ust_classes *ust_classes_new(struct source_host *host);
void ust_classes_free(struct ust_classes *classes);

/* Selects these events too, even if a pattern excludes them. */
void ust_classes_enable(struct ust_classes *classes, const char *pattern);

struct ctf_trace *ust_classes_new_trace(struct ust_classes *classes);
/* Parses all of a trace's metadata so far, and queues an EVENT_NAME for each new class. */
bool ust_classes_parse(struct ust_classes *classes, struct ctf_trace *trace, const void *metadata,
		       size_t size, GError **error);

/* Posts a notice for each pattern that was given before `since_ns` and has matched nothing. */
void ust_classes_report_unmatched(struct ust_classes *classes, uint64_t since_ns);
