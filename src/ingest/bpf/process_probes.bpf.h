/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The process probes. */
#pragma once

#include "syscalls.bpf.h"
