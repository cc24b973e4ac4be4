/* SPDX-License-Identifier: MIT */
/*
 * Tells a program's own code from that of libc and of its language's runtime, by the names in a
 * frame. This only chooses which frame of a true stack a sentence names. Any thread may call it.
 */
#pragma once

#include "state/public/callstack.h"

enum code_origin code_origin_of(const struct callframe *frame);
