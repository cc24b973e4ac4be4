/* SPDX-License-Identifier: MIT */
#include "export/record/statedump_apps.h"

#include "event/event_schema.h"

/* Past this, further binaries are left out of the statedump, and their code is shown by address. */
#define LOAD_LIMIT_BYTES (1 << 20)

static void free_loads(void *loads)
{
	g_ptr_array_unref(loads);
}

void statedump_apps_clear(struct statedump_apps *apps)
{
	intmap_clear(&apps->counters, g_free);
	intmap_clear(&apps->loader_names, NULL);
	intmap_clear(&apps->loads, free_loads);
}

void statedump_apps_name(struct statedump_apps *apps, uint32_t id, const char *name)
{
	static const char *const loaders[] = {
		"lttng_ust_statedump:bin_info",
		"lttng_ust_statedump:build_id",
		"lttng_ust_lib:load",
		"lttng_ust_lib:build_id",
		"lttng_ust_lib:unload",
		"lttng_ust_dl:dlopen",
		"lttng_ust_dl:dlmopen",
		"lttng_ust_dl:build_id",
		NULL,
	};

	if (g_strv_contains(loaders, name))
		intmap_put(&apps->loader_names, id, apps);
}

static size_t load_size(const struct event *event)
{
	return sizeof(*event) + COMM_SIZE + event->payload.size;
}

static void apply_load(struct statedump_apps *apps, const struct event *event)
{
	GPtrArray *loads = intmap_get(&apps->loads, (uint32_t)event->app.local_pid);
	struct event *load;

	if (event->app.local_pid <= 0 || event->app.foreign || !event->payload.size)
		return;
	if (apps->load_bytes + load_size(event) > LOAD_LIMIT_BYTES) {
		apps->loads_left_out++;
		return;
	}
	if (!loads) {
		loads = g_ptr_array_new_with_free_func(g_free);
		intmap_put(&apps->loads, (uint32_t)event->app.local_pid, loads);
	}
	load = event_dup(event);
	/* The thread that loaded the binary may have exited by the time of the statedump. */
	load->app.local_tid = event->app.local_pid;
	apps->load_bytes += load_size(load);
	g_ptr_array_add(loads, load);
}

void statedump_apps_apply(struct statedump_apps *apps, const struct event *event)
{
	if (event->type == EVENT_COUNTER && event->counter->gone)
		g_free(intmap_remove(&apps->counters, event->counter->id));
	else if (event->type == EVENT_COUNTER)
		g_free(intmap_put(&apps->counters, event->counter->id,
				  event_dup(&(struct event){ .type = EVENT_COUNTER,
							     .counter = event->counter })));
	else if (intmap_get(&apps->loader_names, event->name) && event->payload.decoder)
		apply_load(apps, event);
}

void statedump_apps_unload(struct statedump_apps *apps, int32_t local_pid)
{
	g_autoptr(GPtrArray) loads = intmap_remove(&apps->loads, (uint32_t)local_pid);

	for (guint i = 0; loads && i < loads->len; i++)
		apps->load_bytes -= load_size(loads->pdata[i]);
}

void statedump_apps_for_each(const struct statedump_apps *apps, GFunc visit, void *context)
{
	intmap_for_each(entry, &apps->counters)
		visit(entry->value, context);
	intmap_for_each(entry, &apps->loads)
		g_ptr_array_foreach(entry->value, visit, context);
}
