/* SPDX-License-Identifier: MIT */
/* --check: tries each source and feature on this machine, on the main thread. */
#pragma once

/*
 * Prints what works, and for the rest why not and what to do. Returns the exit status: 0 if a
 * kernel source works.
 */
int check_run(void);
