/* SPDX-License-Identifier: MIT */
/*
 * The binaries that have been seen, and the places in each that a probe can go on. The sandboxed
 * parser reads each file once; this side only checks its answers. The attacher owns the table, and
 * uses it on its worker. Any call may block.
 */
#pragma once

#include <sys/stat.h>

#include "base/usdt_terms.h"
#include "symbols/address_space.h"

struct probe_place {
	char *name; /* PROVIDER:NAME, or the --span of a function */
	bool is_function;
	bool is_claimed; /* the attacher has taken it */
	uint64_t offset;
	uint64_t semaphore;
	uint32_t operand_count;
	struct usdt_operand operands[USDT_ARGUMENT_LIMIT];
};

struct usdt_file {
	struct stat status;
	char *path;
	GArray *places; /* of struct probe_place */
	char *libraries; /* the names that it needs, and its run path: lists with colons, or NULL */
	char *library_folders;

	/* These are the attacher's. */
	uint32_t choice_serial;
	uint32_t listing_serial;
	uint32_t process_serial;
	struct usdt_attachment *attachment; /* a file that has one is never forgotten by itself */
};

struct usdt_files_host {
	/* `refusal` says that a function that the user named cannot be timed. */
	void (*complain)(void *context, const char *text, bool refusal);
	/* The file has been overwritten, and is about to be forgotten. */
	void (*changed)(void *context, struct usdt_file *file);
	void *context;
};

struct usdt_files;

/* `functions` are the FILE:FUNCTIONs of --span, or NULL. They must outlive the table. */
struct usdt_files *usdt_files_new(char **functions, struct usdt_files_host host);
void usdt_files_free(struct usdt_files *files);

/*
 * NULL if it cannot be opened. A space whose pid is 0 stands for a path alone. The file lasts until
 * the next look-up, or for as long as it has an attachment.
 */
struct usdt_file *usdt_files_find(struct usdt_files *files, struct address_space *space,
				  struct mapping *mapping);
/* A descriptor of that very file, or -1. */
int usdt_file_open(const struct usdt_file *file, const struct address_space *space,
		   struct mapping *mapping);
/* Whether the descriptor's file is as it was when it was read. */
bool usdt_file_is_unchanged(const struct usdt_file *file, int fd);
void usdt_files_forget(struct usdt_files *files, struct usdt_file *file);
/* Of struct usdt_file. The caller frees the list, and not its items. */
GList *usdt_files_all(const struct usdt_files *files);
/* Call it every few seconds. */
void usdt_files_expire(struct usdt_files *files);
