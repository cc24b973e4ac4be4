/* SPDX-License-Identifier: MIT */
/*
 * A bound on the memory that one kind of thing may take, where applications choose its size.
 * `struct apps` owns the budgets, and uses them on the capture thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mem_budget {
	size_t left;
};

static inline bool mem_budget_take(struct mem_budget *budget, size_t bytes)
{
	if (bytes > budget->left)
		return false;
	budget->left -= bytes;
	return true;
}

static inline void mem_budget_give(struct mem_budget *budget, size_t bytes)
{
	budget->left += bytes;
}
