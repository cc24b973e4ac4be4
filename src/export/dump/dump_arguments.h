/* SPDX-License-Identifier: MIT */
/* Prints a syscall's arguments by their meaning. Private to the dump, on the capture thread. */
#pragma once

#include "export/dump/dump_line.h"

/* Whether the kinds of this syscall's arguments are known. */
bool dump_knows_arguments(const char *name);
/* Appends to line->out. Without `whole`, it has only what the syscall's entry holds. */
void dump_append_known_arguments(const struct dump_line *line, const struct open_call *open,
				 const struct syscall_arguments *whole);
