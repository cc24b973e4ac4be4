/* SPDX-License-Identifier: MIT */
/* Reaches the kernel's pseudo file systems, mounted or not, and reads their files. Any thread. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/*
 * Mounts a file system of this type where no path leads, and returns an fd of its root, or -1 with
 * errno set. The mount ends with the last fd, and no other process or thread ever sees it.
 */
int mount_privately(const char *type);

/* Reads the start of a file as a string. Returns its length, or -1 with errno set. */
ssize_t read_text_at(int dir_fd, const char *path, char *text, size_t size);
