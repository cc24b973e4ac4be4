/* SPDX-License-Identifier: MIT */
/* The old path of public/snapshot.h, until its users have moved. */
#pragma once

#include "state/public/snapshot.h"
