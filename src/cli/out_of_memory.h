/* SPDX-License-Identifier: MIT */
/*
 * Keeps tracetop within `ulimit -v` and `ulimit -d` where it can, and makes a failed allocation an
 * error that names the limit, where GLib would crash. It changes settings of the whole process, so
 * the main thread calls it first.
 */
#pragma once

void out_of_memory_prepare(void);
