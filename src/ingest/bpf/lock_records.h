/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of lock_probes.bpf.h. Only records.h includes this file. */
#pragma once

/* clang-format off */
#define LOCK_RECORD_TYPES(X) \
	X(LOCK_WAIT,   lock_wait_record, decode_lock_wait,   0) \
	X(LOCKED_FILE, path_record,      decode_locked_file, RECORD_SIZE_IN_ARG)
/* clang-format on */

/* The members are those of EVENT_LOCK_WAIT. */
struct lock_wait_record {
	__u64 address;
	__s32 owner;
	__u32 scope;
	__u32 kind;
	__u32 flags;
};
