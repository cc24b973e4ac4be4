/* SPDX-License-Identifier: MIT */
/* A bound on the memory that one kind of thing may take, where applications choose its size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct allowance {
	size_t left;
};

static inline bool allowance_take(struct allowance *allowance, size_t bytes)
{
	if (bytes > allowance->left)
		return false;
	allowance->left -= bytes;
	return true;
}

static inline void allowance_give(struct allowance *allowance, size_t bytes)
{
	allowance->left += bytes;
}
