/* SPDX-License-Identifier: MIT */
/*
 * More of the simulator's machine: its load and memory, and a tree of processes with users and
 * command lines.
 *
 *	runsv 3100              root,  1 MiB
 *	  web 3107              shop, 88 MiB; runs 100 ms a second, beside 3 idle threads
 *	    helper 31070        shop,  8 MiB; runs 50 ms a second; its command line is hostile
 *	  api 3108              shop, 30 MiB
 *	  cache 3109            uid 4242, which has no name; 2 GiB
 *	kworker/0:1 9           a kernel thread
 *
 * In seconds 3 to 6, counted from 0, cache is stopped, api waits for its reply, and web for api's.
 * As with real sockets, the end of those waits is reported in the next interval.
 */
#pragma once

#include "unit/lib/script.h"

void shop_begin_second(struct script *script, int second);
void shop_end_second(struct script *script, int second);
