/* SPDX-License-Identifier: MIT */
#include "export/record/statedump_apps.h"

#include <glib.h>
#include <string.h>

/* Past this, further binaries are not restated, and their functions go by address. */
#define LOAD_LIMIT_BYTES (1 << 20)

struct load {
	struct event event;
	char comm[COMM_SIZE];
	uint8_t payload[];
};

static void free_counter(void *data)
{
	struct counter_sample *sample = data;

	if (!sample)
		return;
	g_free((char *)sample->comm);
	g_free((char *)sample->provider);
	g_free((char *)sample->name);
	g_free(sample);
}

static void free_loads(void *loads)
{
	g_ptr_array_unref(loads);
}

void scene_apps_clear(struct scene_apps *apps)
{
	intmap_clear(&apps->counters, free_counter);
	intmap_clear(&apps->loader_names, NULL);
	intmap_clear(&apps->loads, free_loads);
}

void scene_apps_name(struct scene_apps *apps, uint32_t id, const char *name)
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

static void absorb_counter(struct scene_apps *apps, const struct counter_sample *told)
{
	struct counter_sample *sample;

	free_counter(intmap_remove(&apps->counters, told->id));
	if (told->gone)
		return;
	sample = g_memdup2(told, sizeof(*told));
	sample->comm = g_strdup(told->comm);
	sample->provider = g_strdup(told->provider);
	sample->name = g_strdup(told->name);
	intmap_put(&apps->counters, told->id, sample);
}

static size_t load_size(const struct event *event)
{
	return sizeof(struct load) + event->payload.size;
}

static void absorb_load(struct scene_apps *apps, const struct event *event)
{
	GPtrArray *loads = intmap_get(&apps->loads, (uint32_t)event->app.local_pid);
	struct load *load;

	if (event->app.local_pid <= 0 || event->app.foreign || !event->payload.size ||
	    apps->load_bytes + load_size(event) > LOAD_LIMIT_BYTES)
		return;
	if (!loads) {
		loads = g_ptr_array_new_with_free_func(g_free);
		intmap_put(&apps->loads, (uint32_t)event->app.local_pid, loads);
	}
	load = g_malloc(load_size(event));
	load->event = *event;
	load->event.payload.data = memcpy(load->payload, event->payload.data, event->payload.size);
	if (event->app.comm)
		load->event.app.comm = memcpy(load->comm, event->app.comm, COMM_SIZE);
	/* The thread that loaded it may be gone by the time it is told again. */
	load->event.app.local_tid = event->app.local_pid;
	apps->load_bytes += load_size(event);
	g_ptr_array_add(loads, load);
}

void scene_apps_absorb(struct scene_apps *apps, const struct event *event)
{
	if (event->type == EVENT_COUNTER)
		absorb_counter(apps, event->counter);
	else if (intmap_get(&apps->loader_names, event->name) && event->payload.decoder)
		absorb_load(apps, event);
}

void scene_apps_unload(struct scene_apps *apps, int32_t local_pid)
{
	g_autoptr(GPtrArray) loads = intmap_remove(&apps->loads, (uint32_t)local_pid);

	for (guint i = 0; loads && i < loads->len; i++)
		apps->load_bytes -= load_size(loads->pdata[i]);
}

static void tell(struct event event, uint64_t time_ns, event_sink *sink, void *context)
{
	event.time_ns = time_ns;
	event.flags = EVENT_UNCOUNTED;
	event.cpu = EVENT_NO_CPU;
	sink(context, &event, 1);
}

void scene_apps_tell(const struct scene_apps *apps, uint64_t time_ns, event_sink *sink,
		     void *context)
{
	intmap_for_each(entry, &apps->counters)
		tell((struct event){ .type = EVENT_COUNTER, .counter = entry->value }, time_ns,
		     sink, context);
	intmap_for_each(entry, &apps->loads) {
		const GPtrArray *loads = entry->value;

		for (guint i = 0; i < loads->len; i++)
			tell(((struct load *)loads->pdata[i])->event, time_ns, sink, context);
	}
}
