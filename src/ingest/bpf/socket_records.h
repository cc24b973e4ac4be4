/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of socket_probes.bpf.h. Only records.h includes this file. */
#pragma once

#define SOCKET_RECORD_TYPES(X)
