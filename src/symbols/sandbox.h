/* SPDX-License-Identifier: MIT */
/*
 * Confines a helper process that parses untrusted files. It changes the whole process for good, so
 * it is for a freshly executed child with one thread, and never for tracetop itself.
 */
#pragma once

#include <stdbool.h>

#define SANDBOX_NOBODY 65534
#define SANDBOX_MEMORY_BYTES (2ULL << 30) /* of address space, beyond what it has at first */
#define SANDBOX_CPU_SECONDS 120

/*
 * Closes every descriptor above 2, becomes nobody if it may change its user, gives up all
 * capabilities, and allows only syscalls that read open descriptors, manage memory or exchange
 * messages on standard input. The others fail with EPERM. If it returns false, the caller must
 * exit.
 */
bool sandbox_enter(void);
