/* SPDX-License-Identifier: MIT */
/* C++ that uses its own counter and one from C. mixed:objects ends at 116, plugin:calls at 1110. */
#include <tracetop/counter.h>

TRACEPOINT_COUNTER_EXTERN(plugin, calls);
TRACEPOINT_COUNTER_EXTERN(mixed, objects);

/* Runs before the counter's own constructor, as that of another library may. */
__attribute__((constructor(101))) static void too_early()
{
	tracepoint_counter_inc(mixed, objects, 1);
}

static struct Counted {
	Counted() noexcept
	{
		tracepoint_counter_inc(mixed, objects, 10);
	}
	~Counted()
	{
		tracepoint_counter_inc(mixed, objects, 100);
	}
} counted;

TRACEPOINT_COUNTER(mixed, objects, 5);

int main()
{
	tracepoint_counter_inc(plugin, calls, 3);
}
