/* SPDX-License-Identifier: MIT */
/*
 * The real screen on a made-up machine, whose every second is known:
 *
 *   stage [--cpus=N] [--sleepers=N] [--hostile] [--pace=MS] [--seconds=N] [--config=FILE]
 *
 * On CPU 0, "audio" runs 1 ms in every 10; in seconds 2, 7, 12... it waits 45 ms behind "backup"
 * and then 15 ms behind "gzip". On CPU 1, "postgres" runs 3 ms in every 10, in which it writes
 * 4 KiB to a file and a disk. "solver" spins on the upper half of any further CPUs. The counter
 * shop:orders stands at 1000 times the square of the second. --pace is how long a second really
 * takes, and after --seconds of them the feed ends.
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "state/state.h"
#include "views/screen/settings.h"
#include "views/views.h"

#define TICKS 100
#define START_NS (1000 * NS_PER_S)
#define NOON_NS (INT64_C(1700049600) * (int64_t)NS_PER_S)
#define DISK (8 << 20)
#define NIC_IRQ 31
#define TIMER_VECTOR 236

enum {
	AUDIO = 812,
	BACKUP,
	GZIP,
	POSTGRES = 2290,
	HOSTILE = 3000,
	SLEEPERS = 10000,
	SOLVER = 4190000
};
enum {
	CALL_SLEEP,
	CALL_WRITE,
	CALL_POLL
};

static const char hostile_names[][COMM_SIZE] = {
	"a) R 1 (b", "bad\xff", "\033[2J\033[31m", "c1\xc2\x9b",
	"new\nline", "%s%n%d",	"日本語日本",	   "a日本語日\xe6\x9c",
};

struct stage {
	int cpus;
	int sleepers;
	int pace_ms;
	int seconds;
	gboolean hostile;
	struct feed *feed;
	struct state *state;
	uint64_t now_ns;
	bool totals;
	bool stop;
};

static void emit(struct stage *stage, uint16_t cpu, struct event event)
{
	event.time_ns = stage->now_ns;
	event.cpu = cpu;
	state_feed(stage->state, &event, 1);
}

#define EMIT(cpu, type_, ...) emit(stage, cpu, (struct event){ .type = type_, __VA_ARGS__ })

static void name(struct stage *stage, enum name_space space, uint64_t id, const char *text)
{
	EMIT(EVENT_NO_CPU, EVENT_NAME, .naming = { .id = id, .text = text, .space = space });
}

static int priority_of(int32_t tid)
{
	return tid == BACKUP ? 20 : tid == GZIP ? 10 : 0;
}

static void introduce(struct stage *stage, int32_t tid, int32_t pid, const char *comm, int cpu)
{
	struct thread_facts facts = thread_facts_of(tid);

	facts.local_tid = tid;
	facts.pid = facts.local_pid = pid;
	facts.ppid = facts.local_ppid = 1;
	facts.state = cpu < 0 ? TASK_SLEEPING : TASK_RUNNABLE;
	facts.policy = priority_of(tid) ? SCHED_FIFO : SCHED_OTHER;
	facts.prio = priority_of(tid) ? 99 - priority_of(tid) : 120;
	facts.cgroup = tid == AUDIO ? 1 : 2;
	facts.affinity = "0-1";
	facts.call.id = cpu < 0 ? CALL_POLL : SYSCALL_NONE;
	g_strlcpy(facts.comm, comm, sizeof(facts.comm));
	EMIT(cpu < 0 ? EVENT_NO_CPU : cpu, cpu < 0 ? EVENT_THREAD : EVENT_CURRENT,
	     .thread = &facts);
}

static void set_scene(struct stage *stage)
{
	const struct thread_facts idle = thread_facts_of(0);
	int first_solver = stage->cpus > 2 ? stage->cpus / 2 : stage->cpus;

	EMIT(EVENT_NO_CPU, EVENT_CAPTURE,
	     .capture = { .abilities = (ABILITY_OVERHEAD << 1) - 1,
			  .wall_offset_ns = NOON_NS - (int64_t)START_NS });
	name(stage, NAME_HOST, 0, "web-3");
	name(stage, NAME_SYSCALL, CALL_SLEEP, "clock_nanosleep");
	name(stage, NAME_SYSCALL, CALL_WRITE, "write");
	name(stage, NAME_SYSCALL, CALL_POLL, "epoll_wait");
	name(stage, NAME_IRQ, name_irq_id(IRQ_HARD, NIC_IRQ), "eth0");
	name(stage, NAME_IRQ, name_irq_id(IRQ_VECTOR, TIMER_VECTOR), "local_timer");
	name(stage, NAME_CGROUP, 1, "/system.slice/audio.service");
	name(stage, NAME_CGROUP, 2, "/system.slice/batch.service");
	name(stage, NAME_DISK, DISK, "sda");
	name(stage, NAME_PERF, 0, "page-faults");
	EMIT(1, EVENT_FILE, .file = { 1, FILE_REGULAR, "/var/lib/postgresql/15/main/pg_wal/0001" });
	introduce(stage, AUDIO, AUDIO, "audio", -1);
	introduce(stage, BACKUP, BACKUP, "backup", -1);
	introduce(stage, GZIP, GZIP, "gzip", -1);
	introduce(stage, POSTGRES, POSTGRES, "postgres", -1);
	for (int i = 0; stage->hostile && i < (int)G_N_ELEMENTS(hostile_names); i++)
		introduce(stage, HOSTILE + i, HOSTILE + i, hostile_names[i], -1);
	for (int i = 0; i < stage->sleepers; i++)
		introduce(stage, SLEEPERS + i, SLEEPERS + i / 10 * 10, "pool", -1);
	for (int cpu = 0; cpu < stage->cpus; cpu++) {
		if (cpu < first_solver)
			EMIT(cpu, EVENT_CURRENT, .thread = &idle);
		else
			introduce(stage, SOLVER + cpu - first_solver, SOLVER, "solver", cpu);
	}
	EMIT(EVENT_NO_CPU, EVENT_BEGIN, .value = 0);
}

static void wake(struct stage *stage, uint16_t cpu, int32_t tid)
{
	uint8_t kind = cpu ? IRQ_HARD : IRQ_VECTOR;
	uint32_t number = cpu ? NIC_IRQ : TIMER_VECTOR;

	EMIT(cpu, EVENT_IRQ_ENTER, .irq = { .number = number, .kind = kind });
	stage->now_ns += 2 * NS_PER_US;
	EMIT(cpu, EVENT_WAKE, .task = { .tid = tid, .cpu = cpu });
	EMIT(cpu, EVENT_IRQ_EXIT, .irq = { .number = number, .kind = kind });
}

/* `prev` goes to sleep, and `next` then runs for `run_ns`. */
static void hand_over(struct stage *stage, uint16_t cpu, int32_t prev, int32_t next,
		      uint64_t run_ns)
{
	uint16_t call = cpu ? CALL_POLL : CALL_SLEEP;

	if (prev)
		EMIT(cpu, EVENT_SYSCALL_ENTER, .call.id = call);
	EMIT(cpu, EVENT_SWITCH,
	     .sw = { .prev_tid = prev,
		     .next_tid = next,
		     .next_pid = ID_UNTOLD,
		     .next_prio = PRIO_UNTOLD,
		     .next_policy = POLICY_UNKNOWN,
		     .prev_state = prev ? TASK_SLEEPING : TASK_RUNNABLE,
		     .file_kind = FILE_UNKNOWN,
		     .syscall = prev ? call : SYSCALL_NONE });
	if (next)
		EMIT(cpu, EVENT_SYSCALL_EXIT, .result.id = call);
	stage->now_ns += run_ns;
}

static void play_audio(struct stage *stage, int tick, bool late)
{
	if (late) {
		wake(stage, 0, BACKUP);
		hand_over(stage, 0, 0, BACKUP, 0);
		wake(stage, 0, GZIP);
	}
	wake(stage, 0, AUDIO);
	stage->now_ns += late ? 45 * NS_PER_MS : (4 + tick % 13 * 2) * NS_PER_US;
	if (late)
		hand_over(stage, 0, BACKUP, GZIP, 15 * NS_PER_MS);
	hand_over(stage, 0, late ? GZIP : 0, AUDIO, NS_PER_MS);
	hand_over(stage, 0, AUDIO, 0, 0);
}

static void play_postgres(struct stage *stage, int tick, uint64_t faults)
{
	wake(stage, 1, POSTGRES);
	stage->now_ns += 6 * NS_PER_US;
	hand_over(stage, 1, 0, POSTGRES, 2 * NS_PER_MS);
	EMIT(1, EVENT_SYSCALL_ENTER, .call = { CALL_WRITE, true, { 3 }, .out_file = 1 });
	for (int type = EVENT_BLOCK_QUEUE; type <= EVENT_BLOCK_ISSUE; type++)
		EMIT(1, type, .block = { 1, tick * 8, DISK, 4096, BLOCK_WRITE, BLOCK_WAITED });
	stage->now_ns += NS_PER_MS;
	EMIT(1, EVENT_BLOCK_COMPLETE, .block = { 1, tick * 8, DISK, 4096, BLOCK_WRITE, 0 });
	EMIT(1, EVENT_SYSCALL_EXIT, .result = { CALL_WRITE, 4096, -1 });
	EMIT(1, EVENT_PERF, .perf = { 0, POSTGRES, faults });
	hand_over(stage, 1, POSTGRES, 0, 0);
}

static void play_second(struct stage *stage, int second)
{
	uint64_t start_ns = START_NS + second * NS_PER_S;
	struct counter_sample orders = { .id = 1,
					 .local_pid = POSTGRES,
					 .value = INT64_C(1000) * second * second,
					 .comm = "postgres",
					 .provider = "shop",
					 .name = "orders" };

	for (int tick = 0; tick < TICKS; tick++) {
		uint64_t tick_ns = start_ns + tick * NS_PER_S / TICKS;

		if (stage->now_ns > tick_ns)
			continue;
		stage->now_ns = tick_ns;
		play_postgres(stage, tick, tick_ns / NS_PER_MS);
		play_audio(stage, tick, second % 5 == 2 && tick == 41);
	}
	EMIT(EVENT_NO_CPU, EVENT_COUNTER, .counter = &orders);
	EMIT(EVENT_NO_CPU, EVENT_OVERHEAD, .value = 11000);
	feed_publish(stage->feed, state_cut(stage->state, start_ns + NS_PER_S));
}

/* Every request shows as a notice, for the tests to see. */
static void take_request(void *context, const struct request *request)
{
	struct stage *stage = context;
	g_autofree char *text =
		g_strdup_printf("request %d %d %s", request->type, (int)request->number,
				request->text ? request->text : "");

	stage->stop |= request->type == REQUEST_STOP;
	if (request->type == REQUEST_TOTALS)
		stage->totals = request->number;
	else if (request->type == REQUEST_LIST_EVENTS)
		feed_offer_events(stage->feed, g_strsplit("shop:buy shop:pay web:get", " ", -1));
	else
		feed_notify(stage->feed, "request", text);
}

static void *play(void *context)
{
	struct stage *stage = context;
	struct pollfd requests = { .fd = feed_request_fd(stage->feed), .events = POLLIN };
	uint64_t due_ns = 0;

	feed_writer_begin(stage->feed);
	stage->state = state_new(&(struct state_config){ .source = "bpf", .keep_totals = true });
	set_scene(stage);
	for (int second = 0; !stage->stop;) {
		if (second < stage->seconds && clock_now_ns() >= due_ns) {
			play_second(stage, second++);
			due_ns = clock_now_ns() + stage->pace_ms * NS_PER_MS;
		}
		if (stage->totals || second == stage->seconds)
			feed_publish_totals(stage->feed, state_totals(stage->state));
		if (second == stage->seconds)
			feed_set_status(stage->feed, &(struct feed_status){ .ended = true });
		poll(&requests, 1, second < stage->seconds ? stage->pace_ms : -1);
		feed_take_requests(stage->feed, take_request, stage);
	}
	state_free(stage->state);
	feed_writer_end(stage->feed);
	return NULL;
}

static bool show(struct stage *stage, const struct view_config *config, GError **error)
{
	pthread_t writer;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	stage->feed =
		feed_new(&(struct feed_config){ .history_count = 600, .history_bytes = 1 << 28 });
	pthread_create(&writer, NULL, play, stage);

	bool ok = screen_run(config, stage->feed, error);

	feed_request(stage->feed, &(struct request){ .type = REQUEST_STOP });
	pthread_join(writer, NULL);
	feed_free(stage->feed);
	return ok;
}

int main(int argc, char **argv)
{
	struct stage stage = { .cpus = 2, .pace_ms = 100, .seconds = 3600, .now_ns = START_NS };
	struct view_config config = { .on_screen = true, .interval_ns = NS_PER_S };
	g_autofree char *path = NULL;
	const GOptionEntry options[] = {
		{ .long_name = "cpus", .arg = G_OPTION_ARG_INT, .arg_data = &stage.cpus },
		{ .long_name = "sleepers", .arg = G_OPTION_ARG_INT, .arg_data = &stage.sleepers },
		{ .long_name = "pace", .arg = G_OPTION_ARG_INT, .arg_data = &stage.pace_ms },
		{ .long_name = "seconds", .arg = G_OPTION_ARG_INT, .arg_data = &stage.seconds },
		{ .long_name = "hostile", .arg = G_OPTION_ARG_NONE, .arg_data = &stage.hostile },
		{ .long_name = "config", .arg = G_OPTION_ARG_FILENAME, .arg_data = &path },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;

	g_option_context_add_main_entries(context, options, NULL);
	if (g_option_context_parse(context, &argc, &argv, &error))
		config.settings = settings_load(path, &error);
	if (!config.settings || !screen_check(&config, &error) || !show(&stage, &config, &error))
		fprintf(stderr, "stage: %s\n", error->message);
	settings_free(config.settings);
	return error != NULL;
}
