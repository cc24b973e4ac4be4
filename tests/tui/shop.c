/* SPDX-License-Identifier: MIT */
#include "tui/shop.h"

#include "state/waits/wait_graph.h"

#define MIB (UINT64_C(1) << 20)
#define SHOP_UID 1000
#define STOPPED_FROM 3
#define STOPPED_UNTIL 7

enum {
	KWORKER = 9,
	RUNSV = 3100,
	WEB = 3107,
	API,
	CACHE,
	WEB_POOL = 3200,
	HELPER = 31070,
};

static const struct {
	int32_t pid;
	int32_t ppid;
	const char *comm;
	const char *cmdline;
	uint32_t uid;
	uint32_t rss_mib;
} processes[] = {
	{ RUNSV, 1, "runsv", "/usr/bin/runsv shop", 0, 1 },
	{ WEB, RUNSV, "web", "/usr/bin/python3 /srv/shop/orders.py", SHOP_UID, 88 },
	{ HELPER, WEB, "helper", "helper \033[2J\n%s\xff", SHOP_UID, 8 },
	{ API, RUNSV, "api", "api: worker 1", SHOP_UID, 30 },
	{ CACHE, RUNSV, "cache", "/opt/cache/bin/cache --port 6379", 4242, 2048 },
};

static void emit_thread(struct script *script, struct task_info info)
{
	info.state = TASK_SLEEPING;
	script_emit(script, (struct event){ .type = EVENT_THREAD, .thread = &info });
}

static void emit_processes(struct script *script)
{
	struct task_info kworker = script_task_info(KWORKER, KWORKER, "kworker/0:1");

	script_name(script, NAME_USER, 0, "root");
	script_name(script, NAME_USER, SHOP_UID, "shop");
	for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
		struct task_info info =
			script_task_info(processes[i].pid, processes[i].pid, processes[i].comm);
		struct process_sample sample = { .tid = processes[i].pid,
						 .known = PROCESS_UID | PROCESS_MEMORY,
						 .uid = processes[i].uid,
						 .rss_bytes = processes[i].rss_mib * MIB,
						 .cmdline = processes[i].cmdline };

		info.ppid = info.local_ppid = processes[i].ppid;
		emit_thread(script, info);
		script_emit(script, (struct event){ .type = EVENT_PROCESS, .process = &sample });
	}
	for (int32_t tid = WEB_POOL; tid < WEB_POOL + 3; tid++) {
		struct task_info info = script_task_info(tid, WEB, "pool");

		info.ppid = info.local_ppid = RUNSV;
		emit_thread(script, info);
	}
	kworker.flags |= THREAD_KERNEL;
	emit_thread(script, kworker);
}

static void run(struct script *script, int32_t tid, uint64_t ms, enum task_state then)
{
	script->cpu = 0;
	script_run(script, tid);
	script->now_ns += ms * NS_PER_MS;
	script_switch(script, then, 0);
}

void shop_begin_second(struct script *script, int second)
{
	if (!second)
		emit_processes(script);
	if (second == STOPPED_FROM) {
		run(script, CACHE, 0, TASK_STOPPED);
		run(script, API, 0, TASK_SLEEPING);
		run(script, WEB, 0, TASK_SLEEPING);
	} else if (second == STOPPED_UNTIL) {
		run(script, CACHE, 0, TASK_SLEEPING);
		run(script, API, 0, TASK_SLEEPING);
	}
	if (second < STOPPED_FROM || second >= STOPPED_UNTIL) {
		run(script, WEB, 100, TASK_SLEEPING);
		run(script, HELPER, 50, TASK_SLEEPING);
	}
}

static void await_reply(struct model *model, int32_t client, int32_t server, const char *address,
			bool ongoing)
{
	wait_graph_add(model,
		       &(struct wait_edge){
			       .evidence = WAIT_REPLY,
			       .waiter = thread_find(model, client),
			       .holder = thread_find(model, server),
			       .on = address,
			       .from_ns = SCRIPT_START_NS + STOPPED_FROM * NS_PER_S,
			       .to_ns = ongoing ? 0 : SCRIPT_START_NS + STOPPED_UNTIL * NS_PER_S,
			       .ongoing = ongoing,
		       });
}

void shop_end_second(struct script *script, int second)
{
	/* The model is the first member of the state. */
	struct model *model = (struct model *)script->state;
	struct machine_sample machine = {
		.load_1 = 120,
		.load_5 = 80,
		.load_15 = 40,
		.uptime_ns = 3 * NS_PER_S * 86400,
		.total_bytes = 8192 * MIB,
		.available_bytes = 2048 * MIB,
		.swap_total_bytes = 2048 * MIB,
		.swap_used_bytes = 512 * MIB,
		.interface = "eth0",
		.receive_rate = 10 * MIB,
		.send_rate = 2 * MIB,
	};

	script_emit(script, (struct event){ .type = EVENT_MACHINE, .machine = &machine });
	if (second >= STOPPED_FROM && second <= STOPPED_UNTIL) {
		await_reply(model, WEB, API, "127.0.0.1:8000", second < STOPPED_UNTIL);
		await_reply(model, API, CACHE, "127.0.0.1:6379", second < STOPPED_UNTIL);
	}
}
