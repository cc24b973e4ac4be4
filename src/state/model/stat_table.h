/* SPDX-License-Identifier: MIT */
/* The old path of public/stat_table.h, until its users have moved. */
#pragma once

#include "state/public/stat_table.h"
