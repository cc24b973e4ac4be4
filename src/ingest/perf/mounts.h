/* SPDX-License-Identifier: MIT */
/*
 * Opens the kernel's pseudo file systems, mounted or not, and reads their files. It has no state,
 * so any thread may use it.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/*
 * Mounts a file system of this type in a mount namespace that nobody else is in, and returns an fd
 * of its root, or -1 with errno set. The mount ends when its last fd is closed.
 */
int mount_privately(const char *type);

/* Reads the start of a file as a string. Returns its length, or -1 with errno set. */
ssize_t read_text_at(int dir_fd, const char *path, char *text, size_t size);
