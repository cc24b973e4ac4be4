/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_event.h"

void ctf_ust_bind(struct ctf_ust_class *ust, const struct ctf_event_class *class)
{
	const struct ctf_trace *trace = class->stream->trace;
	const char *comm = ctf_trace_env(trace, "procname");

	*ust = (struct ctf_ust_class){
		.vtid = ctf_find_context(class, "vtid"),
		.vpid = ctf_find_context(class, "vpid"),
		.procname = ctf_find_context(class, "procname"),
		.pid_ns = ctf_find_context(class, "pid_ns"),
		.ip = ctf_find_context(class, "ip"),
		.env_pid = ctf_trace_env_number(trace, "vpid", ID_UNKNOWN),
	};
	if (comm)
		g_strlcpy(ust->env_comm, comm, sizeof(ust->env_comm));
}
