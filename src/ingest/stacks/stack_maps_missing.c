/* SPDX-License-Identifier: MIT */
/* Stands in for stack_maps.c in a build without BPF, where no maps are ever open. */
#include "ingest/stacks/stack_maps.h"

struct stack_maps *stack_maps_open(struct source *kernel G_GNUC_UNUSED,
				   uint32_t sample_period_ns G_GNUC_UNUSED)
{
	return NULL;
}

void stack_maps_stop(struct stack_maps *maps G_GNUC_UNUSED)
{
}

void stack_maps_detach(struct stack_maps *maps G_GNUC_UNUSED)
{
}

void stack_maps_close(struct stack_maps *maps G_GNUC_UNUSED)
{
}

uint64_t stack_maps_read(struct stack_maps *maps G_GNUC_UNUSED, GQueue *copies G_GNUC_UNUSED)
{
	return 0;
}

void stack_maps_set_python(struct stack_maps *maps G_GNUC_UNUSED, int32_t pid G_GNUC_UNUSED,
			   const struct python_process *python G_GNUC_UNUSED)
{
}

void stack_maps_scan(struct stack_maps *maps G_GNUC_UNUSED, int32_t pid G_GNUC_UNUSED,
		     int32_t tid G_GNUC_UNUSED)
{
}
