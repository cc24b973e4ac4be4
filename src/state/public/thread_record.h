/* SPDX-License-Identifier: MIT */
/*
 * Allocates the thread records that snapshots hold. A record is immutable and reference-counted:
 * the capture thread makes it, and any thread may release it.
 */
#pragma once

#include "state/public/snapshot.h"

void thread_identity_copy(struct thread_identity *copy, const struct thread_identity *from);
void thread_identity_clear(struct thread_identity *identity);

/* Returns a deep copy, in one allocation with one reference. */
struct thread_record *thread_record_pack(const struct thread_record *from);
struct thread_record *thread_record_ref(struct thread_record *record);
void thread_record_unref(void *record);
size_t thread_record_size(const struct thread_record *record);
