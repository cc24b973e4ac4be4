/* SPDX-License-Identifier: MIT */
/*
 * Turns a decoded LTTng-UST event into an EVENT_APP, for live rings and traces alike. The caller
 * owns each struct ctf_ust_class, and any thread may read it.
 */
#pragma once

#include "ctf/decode.h"
#include "event/event.h"

/* Where one class of events keeps its contexts. Any of them may be missing. */
struct ctf_ust_class {
	struct ctf_ref vtid, vpid, procname, pid_ns, ip;
	/* A trace with per-process buffers names the process once, in its environment. */
	int32_t env_pid;
	char env_comm[COMM_SIZE];
};

void ctf_ust_bind(struct ctf_ust_class *ust, const struct ctf_event_class *class);

static inline void ctf_set_payload(struct event *event, const struct ctf_record *record)
{
	event->payload.decoder = &record->class->scopes[CTF_PAYLOAD]->decoder;
	event->payload.data = record->views[CTF_PAYLOAD].data;
	event->payload.size = record->views[CTF_PAYLOAD].size;
}

/*
 * Sets the type, `app` and the payload; the time, flags, CPU and name are the caller's. `pid_ns` is
 * the inode of the namespace whose ids are not foreign, or 0 if none are.
 */
static inline void ctf_ust_fill(const struct ctf_ust_class *ust, const struct ctf_record *record,
				uint64_t pid_ns, struct event *event)
{
	uint64_t its_ns = ctf_int(record, &ust->pid_ns, 0);
	const char *comm = ctf_comm(record, &ust->procname);

	event->type = EVENT_APP;
	event->app.local_tid = ctf_int(record, &ust->vtid, ID_UNKNOWN);
	event->app.local_pid = ctf_int(record, &ust->vpid, ust->env_pid);
	event->app.pid_ns = its_ns;
	event->app.foreign = pid_ns && its_ns && its_ns != pid_ns;
	event->app.comm = comm || !ust->env_comm[0] ? comm : ust->env_comm;
	event->app.ip = ctf_int(record, &ust->ip, 0);
	ctf_set_payload(event, record);
}
