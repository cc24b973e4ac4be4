/* SPDX-License-Identifier: MIT */
/*
 * Starts this program anew as a child process, for work that may crash. A plain fork would give the
 * child everything that tracetop has seen, and its mappings of the kernel's rings. Any thread may
 * call it. The caller owns the socket, and reaps the child.
 */
#pragma once

#include <sys/types.h>

/*
 * `name` becomes the child's program_invocation_name, by which a constructor knows to take over
 * from main(). Its standard input is the other end of a Unix socket of `socket_type`, and what it
 * prints is discarded. Returns an errno value, and sets `pid` and `fd` only if that is 0.
 */
int self_spawn(const char *name, int socket_type, pid_t *pid, int *fd);
