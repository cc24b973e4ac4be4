/* SPDX-License-Identifier: MIT */
/*
 * Which probes the user's patterns choose, and a class for each that is chosen: its event's name,
 * and how its payload reads. The USDT source owns the table. Any thread may call these functions,
 * and a class never changes or goes away.
 */
#pragma once

#include "base/usdt_spec.h"
#include "ingest/source.h"

#define USDT_CLASS_LIMIT 4096

struct usdt_class {
	struct payload_decoder decoder;
	uint32_t id; /* below USDT_CLASS_LIMIT */
	char *name;
	struct usdt_arguments arguments;
};

struct usdt_classes;

/* Starts with the configuration's patterns and functions, which must be valid. */
struct usdt_classes *usdt_classes_new(const struct source_config *config);
void usdt_classes_free(struct usdt_classes *classes);

/* Chooses these probes too, even if a pattern excludes them. */
void usdt_classes_enable(struct usdt_classes *classes, const char *spec);
/* NULL if the probe is not chosen, or there are too many. */
const struct usdt_class *usdt_classes_of_probe(struct usdt_classes *classes, const char *name);
/* `ending` is SPAN_ENTRY or SPAN_RETURN. NULL if there are too many. */
const struct usdt_class *usdt_classes_of_function(struct usdt_classes *classes, const char *span,
						  const char *ending);
/* NULL if there is no such class. */
const struct usdt_class *usdt_classes_by_id(struct usdt_classes *classes, uint32_t id);

/*
 * Capture thread. Posts a notice for each pattern and function that was given before `since_ns` and
 * has matched nothing, and withdraws it once that has changed.
 */
void usdt_classes_report_unmatched(struct usdt_classes *classes, struct source_host *host,
				   uint64_t since_ns);
