/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of lock_probes.bpf.h. Only records.h includes this file. */
#pragma once

#define LOCK_RECORD_TYPES(X)
