/* SPDX-License-Identifier: MIT */
/* For counter_loader: plugin:calls starts at 7, and gains 100 at loading and 1000 at unloading. */
#include <tracetop/counter.h>

TRACEPOINT_COUNTER(plugin, calls, 7);

void plugin_call(void);

void plugin_call(void)
{
	tracepoint_counter_inc(plugin, calls, 1);
}

__attribute__((constructor)) static void on_load(void)
{
	tracepoint_counter_inc(plugin, calls, 100);
}

__attribute__((destructor)) static void on_unload(void)
{
	tracepoint_counter_inc(plugin, calls, 1000);
}
