/* SPDX-License-Identifier: MIT */
/*
 * The records of exited threads, in bounded memory. The busiest keep their records; the rest are
 * folded into one for their process or their command, so that sums still hold. The totals own one,
 * and the state another for the present interval. Both are used on the capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"

struct exited_threads *exited_threads_new(void);
void exited_threads_free(struct exited_threads *exited_threads);

/* Takes over the reference. */
void exited_threads_add(struct exited_threads *exited_threads, struct thread_record *record);
void exited_threads_trim(struct exited_threads *exited_threads, const struct model *model);
/* See model_keep_serial(). */
void exited_threads_keep_serials(const struct exited_threads *exited_threads, struct model *model);
/* Appends a reference to each of its records. */
void exited_threads_list(const struct exited_threads *exited_threads, GPtrArray *records);
