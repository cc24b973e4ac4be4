/* SPDX-License-Identifier: MIT */
/* The rows of the stacks table, and the columns that stacks add to others. Main thread only. */
#pragma once

#include "views/profile/group_stacks.h"

/* What a row of table_stacks points to. */
struct stack_row {
	struct stack_time time;
	uint64_t whole_ns; /* its process's time of that kind */
};

static inline const struct stack_time *stack_time_of(const struct row *row)
{
	return &((const struct stack_row *)row->data)->time;
}

/* Keeps the rows of table_stacks that are of these PROFILE_KINDS_*. */
void stack_rows_keep(struct rows *rows, unsigned int kinds);

/* For threads, processes, commands and cgroups. */
extern const struct column code_columns[];
