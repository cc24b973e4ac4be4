/* SPDX-License-Identifier: MIT */
/*
 * Resolves a path that tracetop is about to write to, so that another user cannot steer root's
 * write elsewhere with a symbolic link or a swapped directory. The path is walked one name at a
 * time from open directories, and root follows another user's link only to what that user owns.
 *
 * The caller owns the result. Any thread may call these functions, and they can block.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

enum safe_path_flag {
	SAFE_PATH_MAKE_PARENTS = 1 << 0, /* missing directories are made, with mode 0700 */
	/* What root makes is given to the owner of the directory that it is made in. */
	SAFE_PATH_INHERIT_OWNER = 1 << 1,
	SAFE_PATH_SYNC = 1 << 2, /* safe_path_replace() waits for the disk */
};

struct safe_path {
	int directory; /* an O_PATH fd */
	char *name; /* in that directory. It is no link, unless `proc_link` */
	bool exists;
	bool proc_link; /* such as /proc/self/fd/1, which only the kernel can follow */
	struct stat status; /* if it exists */
	unsigned int flags;
};

/*
 * Each of these fails with a message that gives only the cause, for the caller to prefix, and with
 * errno set. A refused link is an ERROR_PRIVILEGE.
 */

/* The last name need not exist. Clear `path` afterwards, whatever the result. */
bool safe_path_resolve(struct safe_path *path, const char *text, unsigned int flags,
		       GError **error);
/* Like open(). Returns an fd, or -1. */
int safe_path_open(const struct safe_path *path, int open_flags, GError **error);
/*
 * Replaces the file atomically, keeping its owner, mode and ACL; a new one gets `mode` less the
 * umask. With NULL `bytes` it only finds out whether it could.
 */
bool safe_path_replace(const struct safe_path *path, const GString *bytes, mode_t mode,
		       GError **error);

void safe_path_clear(struct safe_path *path);

#define SAFE_PATH_AUTO __attribute__((cleanup(safe_path_clear)))
