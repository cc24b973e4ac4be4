/* SPDX-License-Identifier: MIT */
#include "state/public/callstack.h"
