/* SPDX-License-Identifier: MIT */
/* What a comparator returns for two numbers. Chain them with ?: to break ties. */
#pragma once

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define LARGER_FIRST(a, b) COMPARE(b, a)
