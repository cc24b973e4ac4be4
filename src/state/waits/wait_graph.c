/* SPDX-License-Identifier: MIT */
#include "state/waits/wait_graph.h"

void wait_graph_add(struct model *model G_GNUC_UNUSED, const struct wait_edge *edge G_GNUC_UNUSED)
{
}
