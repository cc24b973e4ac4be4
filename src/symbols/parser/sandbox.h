/* SPDX-License-Identifier: MIT */
/*
 * Confines a helper process that parses untrusted files. It changes the whole process for good, so
 * it is for a freshly executed child with one thread, and never for tracetop itself.
 */
#pragma once

#include <stdbool.h>

#define SANDBOX_NOBODY 65534
/* Both are beyond what it has at first. Address space also holds the files that it maps. */
#define SANDBOX_MEMORY_BYTES (1ULL << 30)
#define SANDBOX_ADDRESS_SPACE_BYTES (64ULL << 30)
#define SANDBOX_CPU_SECONDS 1200

/*
 * Closes every descriptor above 2, becomes nobody if it may change its user, gives up all
 * capabilities, and allows only syscalls that read open descriptors, manage memory or exchange
 * messages on standard input. The others fail with EPERM. If it returns false, the caller must
 * exit.
 */
bool sandbox_enter(void);
