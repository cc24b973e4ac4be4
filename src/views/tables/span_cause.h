/* SPDX-License-Identifier: MIT */
/*
 * Says why one instance of a span took so long, from its own parts and from the stalls and stacks
 * of its snapshot. It keeps no state. Main thread only.
 */
#pragma once

#include "state/public/app_report.h"
#include "state/public/snapshot.h"

/* The stall that covers the span's largest part, or NULL. Its victim may be the span's client. */
const struct stall *span_stall(const struct snapshot *snapshot, const struct span_instance *span);
/* "held up by postgres (2291), sleeping in secure_read". NULL if unknown. The caller frees it. */
char *span_cause(const struct snapshot *snapshot, const struct span_instance *span);
