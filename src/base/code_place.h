/* SPDX-License-Identifier: MIT */
/*
 * An address in a program, in a form that stays valid after the process has ended. The state
 * machine makes these and symbols/ names them. Whoever holds one owns a reference to its labels.
 */
#pragma once

#include <stdint.h>

struct code_place {
	char *binary; /* its path, or NULL if unknown */
	char *build_id; /* in hex, or NULL if unknown */
	uint64_t offset; /* from the binary's base address; without a binary, the address itself */
};
