/* SPDX-License-Identifier: MIT */
/* Decodes the records of lock_records.h, on the capture thread. See bpf_decoders.h. */
#pragma once

#include "ingest/bpf/bpf_decoders.h"
