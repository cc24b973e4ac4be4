/* SPDX-License-Identifier: MIT */
/* The columns of a stall that come from its wait chain. They are constant data. */
#pragma once

#include "views/column.h"

extern const struct column stall_chain_columns[];
