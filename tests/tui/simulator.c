/* SPDX-License-Identifier: MIT */
/*
 * The real screen on a made-up machine, whose every second is known:
 *
 *   simulator [--cpus=N] [--sleepers=N] [--hostile] [--trace] [--pace=MS] [--seconds=N]
 *             [--config=FILE] [--sort=KEY] [--blind] [--busy-disk] [--history=N] [--trouble]
 *             [--show-detail] [--shop]
 *
 * On CPU 0, "audio" runs 1 ms in every 10; in seconds 2, 7, 12... it waits 45 ms behind "backup"
 * and then 15 ms behind "gzip". On CPU 1, "postgres" runs 3 ms in every 10, in which it writes
 * 4 KiB to a file and a disk between the events db:begin and db:end. "solver" spins on the upper
 * half of any further CPUs. The counter shop:orders stands at 1000 times the square of the second.
 * --pace is how long a second really takes, and after --seconds of them the capture ends.
 * With --blind, the source says that it has no kernel events. With --busy-disk, "fio"
 * writes 5 MiB a second to the disk, in requests that no read or write syscall accounts for.
 * With --trouble, the first second begins with simulate_trouble(). --shop adds shop.h.
 */
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

#include "tui/shop.h"
#include "unit/lib/script.h"
#include "cli/settings.h"
#include "views/views.h"

#define TICKS 100
#define NOON_NS (INT64_C(1700049600) * (int64_t)NS_PER_S)
#define DISK (8 << 20)
#define NIC_IRQ 31
#define TIMER_VECTOR 236

enum {
	AUDIO = 812,
	BACKUP,
	GZIP,
	FIO,
	POSTGRES = 2290,
	VICTIM = 2500,
	BYSTANDER,
	PAUSED,
	WAITER,
	CROWD = 2600,
	HOSTILE = 3000,
	SLEEPERS = 10000,
	SOLVER = 4190000
};
enum {
	QUERY_BEGIN = 1,
	QUERY_END
};

static const char hostile_names[][COMM_SIZE] = {
	"a) R 1 (b", "bad\xff", "\033[2J\033[31m", "c1\xc2\x9b",
	"new\nline", "%s%n%d",	"日本語日本",	   "a日本語日\xe6\x9c",
};

struct simulator {
	int cpus;
	int sleepers;
	int pace_ms;
	int seconds;
	gboolean hostile;
	gboolean trace;
	gboolean blind;
	gboolean busy_disk;
	gboolean trouble;
	gboolean shop;
	gboolean show_detail; /* REQUEST_DETAIL shows as a notice too */
	int history;
	struct snapshot_queue *snapshots;
	struct script *script;
	bool totals;
	bool stop;
};

#define EMIT(type_, ...) script_emit(script, (struct event){ .type = (type_), __VA_ARGS__ })

static void emit_thread(struct script *script, int32_t tid, int32_t pid, const char *comm)
{
	struct task_info info = script_task_info(tid, pid, comm);

	info.ppid = 1;
	info.state = TASK_SLEEPING;
	if (tid == BACKUP || tid == GZIP) {
		info.policy = SCHED_FIFO;
		info.prio = tid == BACKUP ? 99 - 20 : 99 - 10;
	}
	info.cgroup = tid == AUDIO ? 1 : 2;
	info.affinity = "0-1";
	info.call.id = script_syscall_id(script, "epoll_wait");
	EMIT(EVENT_THREAD, .thread = &info);
}

static void emit_statedump(const struct simulator *simulator, struct script *script)
{
	EMIT(EVENT_CAPTURE, .capture = { .capabilities = simulator->blind ? 0 : SCRIPT_CAPABILITIES,
					 .wall_offset_ns = NOON_NS - (int64_t)SCRIPT_START_NS });
	script_name(script, NAME_HOST, 0, "web-3");
	script_name(script, NAME_IRQ, name_irq_id(IRQ_HARD, NIC_IRQ), "eth0");
	script_name(script, NAME_IRQ, name_irq_id(IRQ_VECTOR, TIMER_VECTOR), "local_timer");
	script_name(script, NAME_CGROUP, 1, "/system.slice/audio.service");
	script_name(script, NAME_CGROUP, 2, "/system.slice/batch.service");
	script_name(script, NAME_DISK, DISK, "sda");
	script_name(script, NAME_PERF, 0, "page-faults");
	script_name(script, NAME_EVENT, QUERY_BEGIN, "db:begin");
	script_name(script, NAME_EVENT, QUERY_END, "db:end");
	EMIT(EVENT_FILE, .file = { 1, FILE_REGULAR, "/var/lib/postgresql/15/main/pg_wal/0001" });
	emit_thread(script, AUDIO, AUDIO, "audio");
	emit_thread(script, BACKUP, BACKUP, "backup");
	emit_thread(script, GZIP, GZIP, "gzip");
	emit_thread(script, POSTGRES, POSTGRES, "postgres");
	if (simulator->busy_disk)
		emit_thread(script, FIO, FIO, "fio");
	for (int i = 0; simulator->hostile && i < (int)G_N_ELEMENTS(hostile_names); i++)
		emit_thread(script, HOSTILE + i, HOSTILE + i, hostile_names[i]);
	for (int i = 0; i < simulator->sleepers; i++)
		emit_thread(script, SLEEPERS + i, SLEEPERS + i / 10 * 10, "pool");
	for (int cpu = MAX(simulator->cpus / 2, 2); cpu < simulator->cpus; cpu++) {
		script->cpu = cpu;
		emit_thread(script, SOLVER + cpu - MAX(simulator->cpus / 2, 2), SOLVER, "solver");
		script_run(script, SOLVER + cpu - MAX(simulator->cpus / 2, 2));
		script_exit(script, 0);
	}
}

static void wake(struct script *script, int32_t tid)
{
	enum irq_kind kind = script->cpu ? IRQ_HARD : IRQ_VECTOR;
	uint32_t number = script->cpu ? NIC_IRQ : TIMER_VECTOR;

	script_irq_enter(script, kind, number);
	script->now_ns += 2 * NS_PER_US;
	script_wake(script, tid, script->cpu);
	script_irq_exit(script, kind, number);
}

/* The current thread goes to sleep, and `next` then runs for `run_ns`. */
static void sleep_and_switch(struct script *script, int32_t next, uint64_t run_ns)
{
	int32_t prev = script->current[script->cpu];

	if (prev)
		script_enter(script, script->cpu ? "epoll_wait" : "clock_nanosleep", 0, 0, 0);
	script_switch(script, prev ? TASK_SLEEPING : TASK_RUNNABLE, next);
	if (next)
		script_exit(script, 0);
	script->now_ns += run_ns;
}

static void simulate_audio(struct script *script, int tick, bool late)
{
	script->cpu = 0;
	if (late) {
		wake(script, BACKUP);
		sleep_and_switch(script, BACKUP, 0);
		wake(script, GZIP);
	}
	wake(script, AUDIO);
	script->now_ns += late ? 45 * NS_PER_MS : (4 + tick % 13 * 2) * NS_PER_US;
	if (late)
		sleep_and_switch(script, GZIP, 15 * NS_PER_MS);
	sleep_and_switch(script, AUDIO, NS_PER_MS);
	sleep_and_switch(script, 0, 0);
}

static uint32_t decode_rows(const struct payload_decoder *decoder G_GNUC_UNUSED, const void *data,
			    uint32_t size G_GNUC_UNUSED, struct field *fields)
{
	fields[0] = (struct field){ .name = "rows", .as_signed = *(const int8_t *)data };
	return 1;
}

static void trace_query(struct script *script, uint32_t name, int8_t rows)
{
	static const struct payload_decoder decoder = { decode_rows };

	EMIT(EVENT_APP, .name = name, .app = { .local_tid = POSTGRES, .local_pid = POSTGRES },
	     .payload = { &decoder, &rows, sizeof(rows) });
}

static void simulate_postgres(struct script *script, int tick)
{
	script->cpu = 1;
	wake(script, POSTGRES);
	script->now_ns += 6 * NS_PER_US;
	sleep_and_switch(script, POSTGRES, 0);
	trace_query(script, QUERY_BEGIN, 0);
	script->now_ns += 2 * NS_PER_MS;
	EMIT(EVENT_SYSCALL_ENTER,
	     .call = { script_syscall_id(script, "write"), true, { 3 }, .out_file = 1 });
	for (int type = EVENT_BLOCK_QUEUE; type <= EVENT_BLOCK_ISSUE; type++)
		EMIT(type, .block = { 1, tick * 8, DISK, 4096, BLOCK_WRITE, BLOCK_WAITED });
	script->now_ns += NS_PER_MS;
	EMIT(EVENT_BLOCK_COMPLETE, .block = { 1, tick * 8, DISK, 4096, BLOCK_WRITE, 0 });
	script_exit(script, 4096);
	trace_query(script, QUERY_END, tick);
	EMIT(EVENT_PERF, .perf = { 0, POSTGRES, script->now_ns / (10 * NS_PER_MS) * 7 });
	sleep_and_switch(script, 0, 0);
}

static void simulate_fio(struct script *script)
{
	script->cpu = 1;
	wake(script, FIO);
	sleep_and_switch(script, FIO, NS_PER_US);
	for (int type = EVENT_BLOCK_QUEUE; type <= EVENT_BLOCK_ISSUE; type++)
		EMIT(type, .block = { 2, 1 << 20, DISK, 5 << 20, BLOCK_WRITE, BLOCK_WAITED });
	sleep_and_switch(script, 0, NS_PER_MS);
	EMIT(EVENT_BLOCK_COMPLETE, .block = { 2, 1 << 20, DISK, 5 << 20, BLOCK_WRITE, 0 });
}

/*
 * "paused" is stopped. "waiter" waits 50 ms for a mutex and times out. "victim" waits 10 ms behind
 * "bystander" and 6 ms behind each of 5 processes named "crowd", and then 7 more times for 2 ms.
 */
static void simulate_trouble(struct script *script)
{
	script->cpu = 0;
	emit_thread(script, PAUSED, PAUSED, "paused");
	script_run(script, PAUSED);
	script_exit(script, 0);
	script_switch(script, TASK_STOPPED, 0);

	emit_thread(script, WAITER, WAITER, "waiter");
	script_run(script, WAITER);
	script_exit(script, 0);
	script_enter(script, "futex", 0x1000, FUTEX_WAIT_PRIVATE, 2);
	script_switch(script, TASK_SLEEPING, 0);
	script->now_ns += 50 * NS_PER_MS;
	wake(script, WAITER);
	script_switch(script, TASK_RUNNABLE, WAITER);
	script_exit(script, -ETIMEDOUT);

	emit_thread(script, VICTIM, VICTIM, "victim");
	emit_thread(script, BYSTANDER, BYSTANDER, "bystander");
	for (int round = 0; round < 8; round++) {
		wake(script, BYSTANDER);
		sleep_and_switch(script, BYSTANDER, 0);
		wake(script, VICTIM);
		script->now_ns += (round ? 2 : 10) * NS_PER_MS;
		for (int32_t tid = CROWD; !round && tid < CROWD + 5; tid++) {
			emit_thread(script, tid, tid, "crowd");
			script_wake(script, tid, 0);
			sleep_and_switch(script, tid, 6 * NS_PER_MS);
		}
		sleep_and_switch(script, VICTIM, NS_PER_MS);
	}
	sleep_and_switch(script, 0, 0);
}

static void simulate_second(const struct simulator *simulator, int second)
{
	struct script *script = simulator->script;
	uint64_t start_ns = SCRIPT_START_NS + second * NS_PER_S;
	struct counter_sample orders = { .id = 1,
					 .local_pid = POSTGRES,
					 .value = INT64_C(1000) * second * second,
					 .comm = "postgres",
					 .provider = "shop",
					 .name = "orders" };

	if (simulator->trouble && !second)
		simulate_trouble(script);
	if (simulator->shop)
		shop_begin_second(script, second);
	for (int tick = 0; tick < TICKS; tick++) {
		uint64_t tick_ns = start_ns + tick * NS_PER_S / TICKS;

		if (script->now_ns > tick_ns)
			continue;
		script->now_ns = tick_ns;
		simulate_postgres(script, tick);
		simulate_audio(script, tick, second % 5 == 2 && tick == 41);
	}
	if (simulator->busy_disk)
		simulate_fio(script);
	EMIT(EVENT_COUNTER, .counter = &orders);
	EMIT(EVENT_OVERHEAD, .value = 11000);
	script->now_ns = start_ns + NS_PER_S;
	if (simulator->shop)
		shop_end_second(script, second);
}

static const char *request_name(enum request_type type)
{
	switch (type) {
	case REQUEST_WATCH:
		return "watch";
	case REQUEST_RETRY:
		return "retry";
	case REQUEST_SAVE:
		return "save";
	case REQUEST_ENABLE_UST:
		return "enable";
	default:
		return NULL;
	}
}

/* A request that has a name shows as a notice, for the tests to see. */
static void handle_request(void *context, const struct request *request)
{
	struct simulator *simulator = context;
	const char *name = request_name(request->type);
	g_autofree char *text =
		g_strdup_printf("request %s %d %s", name ? name : "", (int)request->number,
				request->text ? request->text : "");

	simulator->stop |= request->type == REQUEST_STOP;
	if (request->type == REQUEST_TOTALS)
		simulator->totals = request->number;
	else if (request->type == REQUEST_LIST_EVENTS)
		snapshot_queue_offer_events(simulator->snapshots,
					    g_strsplit("shop:buy shop:pay web:get", " ", -1));
	else if (name)
		snapshot_queue_notify(simulator->snapshots, "request", text);
	else if (request->type == REQUEST_DETAIL && simulator->show_detail)
		snapshot_queue_notify(simulator->snapshots, "detail",
				      request->number ? "detail wanted" : "detail unwanted");
}

static void *simulate(void *context)
{
	struct simulator *simulator = context;
	struct pollfd requests = { .fd = snapshot_queue_request_fd(simulator->snapshots),
				   .events = POLLIN };
	char *spans[] = { "db:begin,db:end", NULL };
	uint64_t due_ns = 0;

	snapshot_queue_writer_begin(simulator->snapshots);
	simulator->script = script_new(simulator->cpus, &(struct state_config){ .spans = spans });
	emit_statedump(simulator, simulator->script);
	for (int second = 0; !simulator->stop;) {
		if (second < simulator->seconds && clock_now_ns() >= due_ns) {
			simulate_second(simulator, second++);
			snapshot_queue_publish(
				simulator->snapshots,
				findings_examine(simulator->script->findings,
						 state_end_interval(simulator->script->state,
								    simulator->script->now_ns)));
			due_ns = clock_now_ns() + simulator->pace_ms * NS_PER_MS;
		}
		if (simulator->totals || second == simulator->seconds)
			snapshot_queue_publish_totals(
				simulator->snapshots,
				findings_summarize(simulator->script->findings,
						   state_totals(simulator->script->state)));

		struct snapshot_queue_status status = {
			.ended = second == simulator->seconds,
			.seekable = simulator->trace,
			.progress = (double)second / simulator->seconds,
		};

		status.loading = status.seekable && !status.ended;
		snapshot_queue_set_status(simulator->snapshots, &status);
		poll(&requests, 1, second < simulator->seconds ? simulator->pace_ms : -1);
		snapshot_queue_take_requests(simulator->snapshots, handle_request, simulator);
	}
	script_free(simulator->script);
	snapshot_queue_writer_end(simulator->snapshots);
	return NULL;
}

static bool show(struct simulator *simulator, const struct view_config *config, GError **error)
{
	pthread_t writer;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	simulator->snapshots = snapshot_queue_new(&(struct snapshot_queue_config){
		.history_count = simulator->history, .history_bytes = 1 << 28 });
	pthread_create(&writer, NULL, simulate, simulator);

	bool ok = screen_run(config, simulator->snapshots, error);

	snapshot_queue_request(simulator->snapshots, &(struct request){ .type = REQUEST_STOP });
	pthread_join(writer, NULL);
	snapshot_queue_free(simulator->snapshots);
	return ok;
}

int main(int argc, char **argv)
{
	struct simulator simulator = { .cpus = 2, .pace_ms = 100, .seconds = 3600, .history = 600 };
	struct view_config config = { .on_screen = true, .interval_ns = NS_PER_S };
	g_autofree char *path = NULL;
	g_autofree char *sort = NULL;
	const GOptionEntry options[] = {
		{ .long_name = "cpus", .arg = G_OPTION_ARG_INT, .arg_data = &simulator.cpus },
		{ .long_name = "sleepers",
		  .arg = G_OPTION_ARG_INT,
		  .arg_data = &simulator.sleepers },
		{ .long_name = "pace", .arg = G_OPTION_ARG_INT, .arg_data = &simulator.pace_ms },
		{ .long_name = "seconds", .arg = G_OPTION_ARG_INT, .arg_data = &simulator.seconds },
		{ .long_name = "hostile",
		  .arg = G_OPTION_ARG_NONE,
		  .arg_data = &simulator.hostile },
		{ .long_name = "trace", .arg = G_OPTION_ARG_NONE, .arg_data = &simulator.trace },
		{ .long_name = "blind", .arg = G_OPTION_ARG_NONE, .arg_data = &simulator.blind },
		{ .long_name = "busy-disk",
		  .arg = G_OPTION_ARG_NONE,
		  .arg_data = &simulator.busy_disk },
		{ .long_name = "trouble",
		  .arg = G_OPTION_ARG_NONE,
		  .arg_data = &simulator.trouble },
		{ .long_name = "show-detail",
		  .arg = G_OPTION_ARG_NONE,
		  .arg_data = &simulator.show_detail },
		{ .long_name = "shop", .arg = G_OPTION_ARG_NONE, .arg_data = &simulator.shop },
		{ .long_name = "history", .arg = G_OPTION_ARG_INT, .arg_data = &simulator.history },
		{ .long_name = "config", .arg = G_OPTION_ARG_FILENAME, .arg_data = &path },
		{ .long_name = "sort", .arg = G_OPTION_ARG_STRING, .arg_data = &sort },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;

	g_option_context_add_main_entries(context, options, NULL);
	if (g_option_context_parse(context, &argc, &argv, &error))
		config.settings = settings_load(path, &error);
	config.sort = sort;
	config.recorded = simulator.trace;
	if (!config.settings || !screen_check(&config, &error) ||
	    !show(&simulator, &config, &error))
		fprintf(stderr, "simulator: %s\n", error->message);
	settings_free(config.settings);
	return error != NULL;
}
