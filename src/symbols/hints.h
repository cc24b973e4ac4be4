/* SPDX-License-Identifier: MIT */
/*
 * Says what would give a process's missing names or frames. A runtime is known by the files that
 * its process has mapped. For the unwinder's thread; a call may read /proc.
 */
#pragma once

#include "symbols/address_space.h"

/* Whether this is a JVM whose compiled code uses the frame pointer as an ordinary register. */
bool hints_jit_omits_frame_pointer(struct address_space *space);

/* A sentence for g_free(), or NULL if nothing is missing that the user can supply. */
char *hints_for_answer(struct address_space *space, const struct parser_answer *answer);
