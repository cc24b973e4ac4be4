/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The lock probes. */
#pragma once

#include "syscalls.bpf.h"
