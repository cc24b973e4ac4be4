/* SPDX-License-Identifier: MIT */
/* Makes the payload that an event_record owns. It keeps no state, so any thread may call it. */
#pragma once

#include "base/fields.h"

/* The bytes that payload_copy() allocates. */
size_t payload_copy_size(const struct field *fields, uint32_t count);
/* Copies a payload and all that it points to, into one allocation. NULL if `count` is 0. */
struct field *payload_copy(const struct field *fields, uint32_t count);
