/* SPDX-License-Identifier: MIT */
/*
 * Parses and prints times and sizes as people write them, whatever the locale. It keeps no state,
 * so any thread may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "1", "0.5", "250ms", "2s", "1m"; also ns, us and h. A bare number is seconds. */
bool units_parse_time(const char *text, uint64_t *ns);
/* "4096", "64K", "8M", "1GiB": powers of 1024. */
bool units_parse_size(const char *text, uint64_t *bytes);

struct units_text {
	char text[24];
};

/* For sentences, to three figures: "59.8 ms". */
struct units_text units_time(uint64_t ns);
