/* SPDX-License-Identifier: MIT */
/*
 * The probes that are on files. An attachment keeps its file open and remembers its uprobes, so
 * they can be taken off for their cost and put back. The attacher owns the set, and uses it on its
 * worker.
 */
#pragma once

#include "ingest/usdt/usdt_classes.h"
#include "ingest/usdt/usdt_files.h"
#include "ingest/usdt/usdt_loader.h"

/* Set the first two, and leave the rest zeroes. */
struct usdt_attachments {
	struct usdt_classes *classes;
	struct usdt_loader *loader;

	GQueue files; /* those that have an attachment */
	bool used_sites[USDT_SITE_LIMIT];
	uint32_t last_file_id;
	bool shed;
};

/* Attaches those of the file's places that are chosen and not yet attached. */
bool usdt_attachments_add(struct usdt_attachments *set, struct usdt_file *file,
			  const struct address_space *space, struct mapping *mapping,
			  GError **error);
void usdt_attachments_remove(struct usdt_attachments *set, struct usdt_file *file);
/* Takes all probes off, or puts them back. */
bool usdt_attachments_shed(struct usdt_attachments *set, bool shed, GError **error);
/* A file that has been overwritten since its probes were attached, or NULL. */
struct usdt_file *usdt_attachments_find_changed(const struct usdt_attachments *set);
