/* SPDX-License-Identifier: MIT */
#pragma once

struct callstack;
