/* SPDX-License-Identifier: MIT */
/*
 * The worker that finds the binaries of the selected processes and attaches the chosen probes to
 * them. It does nothing until a probe is chosen or a list is asked for. The USDT source owns it,
 * and calls these functions on the capture thread. Only usdt_attacher_new() and
 * usdt_attacher_free() wait.
 */
#pragma once

#include "ingest/usdt/usdt_classes.h"
#include "ingest/usdt/usdt_loader.h"

/* One of the two is set. */
struct usdt_result {
	char *notice;
	GPtrArray *offers; /* of struct usdt_offer, by name */
};

struct usdt_attacher;

/* If the configuration chooses probes, those of COMMAND are attached by the time it returns. */
struct usdt_attacher *usdt_attacher_new(const struct source_config *config,
					struct usdt_classes *classes, GError **error);
/* Has the worker detach everything and end, without waiting for that. */
void usdt_attacher_stop(struct usdt_attacher *attacher);
/* False if the worker is stuck on a file. Nothing that it uses may then be freed. */
bool usdt_attacher_free(struct usdt_attacher *attacher);

/* Takes REQUEST_SELECT, _UNSELECT and _LIST_PROBES, and _ENABLE_USDT once the classes have it. */
void usdt_attacher_send(struct usdt_attacher *attacher, const struct request *request);
/* Says whether the probes should be off for their cost. True if they are, or are not back yet. */
bool usdt_attacher_shed(struct usdt_attacher *attacher, bool shed);
/* When it last had nothing left to search, or 0. */
uint64_t usdt_attacher_idle_ns(struct usdt_attacher *attacher);
/* NULL until a probe has been chosen. It lasts until usdt_attacher_free(). */
struct usdt_loader *usdt_attacher_loader(struct usdt_attacher *attacher);

/* The oldest result, or NULL. The caller frees it with usdt_result_free(). */
struct usdt_result *usdt_attacher_take_result(struct usdt_attacher *attacher);
void usdt_result_free(void *result);
