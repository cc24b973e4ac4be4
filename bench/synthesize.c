/* SPDX-License-Identifier: MIT */
/*
 * Writes a recording of a made-up load, the same each time, for benchmarks and tests. With "-" for
 * the directory it keeps the events in memory, as the screen does, and prints what each one cost.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "export/record/recorder.h"

#define USAGE "usage: synthesize DIRECTORY|- syscalls|sched EVENTS [CPUS [THREADS]]\n"
#define FIRST_TID 1000
#define THREADS_A_PROCESS 4
#define FILES 64
#define BATCH 1024
#define TIMER_VECTOR 236

enum {
	CALL_READ,
	CALL_WRITE,
	CALL_GETPPID,
	CALL_FSTAT,
	CALL_FUTEX,
	CALL_COUNT
};
static const char *const call_names[] = { "read", "write", "getppid", "fstat", "futex" };

struct load {
	struct recorder *recorder;
	uint32_t cpus;
	uint32_t threads;
	uint32_t calls_a_turn;
	uint32_t current[CPU_LIMIT]; /* thread N always runs on CPU N % cpus */
	uint32_t calls[CPU_LIMIT]; /* in this turn */
	char comms[32][COMM_SIZE];
	uint64_t random;
	uint64_t now_ns;
	uint64_t left;
	uint64_t spent_ns;
	uint32_t count;
	struct event events[BATCH];
};

static uint32_t roll(struct load *load, uint32_t sides)
{
	load->random = load->random * UINT64_C(6364136223846793005) + 1;
	return (load->random >> 33) % sides;
}

static void flush(struct load *load)
{
	uint64_t before_ns = clock_now_ns();

	recorder_feed(load->recorder, load->events, load->count);
	recorder_advance(load->recorder, load->now_ns);
	load->spent_ns += clock_now_ns() - before_ns;
	load->count = 0;
}

static void set_up(struct load *load, uint16_t cpu, struct event event)
{
	event.time_ns = load->now_ns;
	event.flags = EVENT_UNCOUNTED;
	event.cpu = cpu;
	recorder_feed(load->recorder, &event, 1);
}

static void add(struct load *load, uint16_t cpu, struct event event)
{
	if (!load->left)
		return;
	load->left--;
	/* Each CPU has about a million events a second. */
	load->now_ns += (500 + roll(load, 1000)) / load->cpus;
	event.time_ns = load->now_ns;
	event.cpu = cpu;
	load->events[load->count++] = event;
	if (load->count == BATCH)
		flush(load);
}

static const char *comm_of(const struct load *load, uint32_t thread)
{
	return load->comms[thread / THREADS_A_PROCESS % G_N_ELEMENTS(load->comms)];
}

static int32_t pid_of(uint32_t thread)
{
	return (int32_t)(FIRST_TID + thread - thread % THREADS_A_PROCESS);
}

static void set_up_name(struct load *load, enum name_space space, uint64_t id, const char *text)
{
	set_up(load, EVENT_NO_CPU,
	       (struct event){ .type = EVENT_NAME, .naming = { id, text, space } });
}

static void set_up_thread(struct load *load, uint32_t thread)
{
	struct task_info info = task_info_of((int32_t)(FIRST_TID + thread));
	bool running = thread < load->cpus;

	info.local_tid = info.tid;
	info.pid = info.local_pid = pid_of(thread);
	info.ppid = info.local_ppid = 1;
	info.state = running ? TASK_RUNNABLE : TASK_SLEEPING;
	info.cpu = thread % load->cpus;
	info.call.id = running ? SYSCALL_NONE : CALL_FUTEX;
	g_strlcpy(info.comm, comm_of(load, thread), COMM_SIZE);
	set_up(load, running ? info.cpu : EVENT_NO_CPU,
	       (struct event){ .type = running ? EVENT_CURRENT : EVENT_THREAD, .thread = &info });
}

static void set_up_all(struct load *load)
{
	set_up(load, EVENT_NO_CPU,
	       (struct event){ .type = EVENT_CAPTURE,
			       .capture.capabilities = CAPABILITY_SCHED | CAPABILITY_WAKEUPS |
						       CAPABILITY_SYSCALLS | CAPABILITY_IRQS });
	set_up_name(load, NAME_HOST, 0, "synthetic");
	set_up_name(load, NAME_IRQ, name_irq_id(IRQ_VECTOR, TIMER_VECTOR), "local_timer");
	for (int call = 0; call < CALL_COUNT; call++)
		set_up_name(load, NAME_SYSCALL, call, call_names[call]);
	for (uint32_t handle = 1; handle <= FILES; handle++) {
		g_autofree char *path = g_strdup_printf("/data/file-%u", handle);

		set_up(load, EVENT_NO_CPU,
		       (struct event){ .type = EVENT_FILE,
				       .file = { handle, FILE_REGULAR, path } });
	}
	for (size_t i = 0; i < G_N_ELEMENTS(load->comms); i++)
		snprintf(load->comms[i], COMM_SIZE, "worker-%zu", i);
	for (uint32_t cpu = 0; cpu < load->cpus; cpu++) {
		set_up(load, cpu, (struct event){ .type = EVENT_CPU, .value = 1 });
		load->current[cpu] = cpu;
	}
	for (uint32_t thread = 0; thread < load->threads; thread++)
		set_up_thread(load, thread);
	set_up(load, EVENT_NO_CPU, (struct event){ .type = EVENT_BEGIN });
}

static void add_result(struct load *load, uint16_t cpu, uint16_t id, int64_t value)
{
	add(load, cpu, (struct event){ .type = EVENT_SYSCALL_EXIT, .result = { id, value, -1 } });
}

static void make_call(struct load *load, uint16_t cpu)
{
	struct call call = { .id = roll(load, CALL_FUTEX) };
	uint32_t handle = 1 + load->current[cpu] % FILES;

	if (call.id <= CALL_WRITE)
		call = (struct call){ .id = call.id,
				      .has_args = true,
				      .args = { 3, 0, 512 },
				      .in_file = call.id == CALL_READ ? handle : 0,
				      .out_file = call.id == CALL_WRITE ? handle : 0 };
	add(load, cpu, (struct event){ .type = EVENT_SYSCALL_ENTER, .call = call });
	add_result(load, cpu, call.id, call.has_args ? 512 : 0);
}

/* The current thread wakes the next on its CPU, and sleeps. */
static void pass_turn(struct load *load, uint16_t cpu)
{
	uint32_t prev = load->current[cpu];
	uint32_t next = prev + load->cpus < load->threads ? prev + load->cpus : cpu;
	struct switch_event sw = { .prev_tid = (int32_t)(FIRST_TID + prev),
				   .next_tid = (int32_t)(FIRST_TID + next),
				   .next_pid = pid_of(next),
				   .next_prio = 120,
				   .prev_state = TASK_SLEEPING,
				   .file_kind = FILE_UNKNOWN,
				   .syscall = CALL_FUTEX,
				   .args = { 137 /* a private wait on a bitset */, 0 },
				   .prev_comm = comm_of(load, prev),
				   .next_comm = comm_of(load, next) };

	add(load, cpu,
	    (struct event){ .type = EVENT_WAKE, .task = { sw.next_tid, cpu, sw.next_comm } });
	if (load->calls_a_turn)
		add(load, cpu,
		    (struct event){ .type = EVENT_SYSCALL_ENTER, .call.id = CALL_FUTEX });
	add(load, cpu, (struct event){ .type = EVENT_SWITCH, .sw = sw });
	if (load->calls_a_turn)
		add_result(load, cpu, CALL_FUTEX, 0);
	load->current[cpu] = next;
	load->calls[cpu] = 0;
}

static void run(struct load *load)
{
	while (load->left) {
		uint16_t cpu = roll(load, load->cpus);
		struct event tick = { .type = EVENT_IRQ_ENTER,
				      .irq = { TIMER_VECTOR, IRQ_VECTOR } };

		if (!roll(load, 500)) {
			add(load, cpu, tick);
			tick.type = EVENT_IRQ_EXIT;
			add(load, cpu, tick);
		} else if (load->calls[cpu]++ < load->calls_a_turn) {
			make_call(load, cpu);
		} else {
			pass_turn(load, cpu);
		}
	}
	flush(load);
	load->now_ns++;
	set_up(load, EVENT_NO_CPU, (struct event){ .type = EVENT_END });
}

static void notify(void *context, const char *topic, const char *text)
{
	(void)context;
	(void)topic;
	fprintf(stderr, "synthesize: %s\n", text);
}

static bool parse(int argc, char **argv, struct load *load)
{
	guint64 events, cpus = 4, threads = 1000;

	if (argc < 4 || argc > 6 ||
	    !g_ascii_string_to_unsigned(argv[3], 10, 1, INT64_MAX, &events, NULL) ||
	    (argc > 4 && !g_ascii_string_to_unsigned(argv[4], 10, 1, CPU_LIMIT, &cpus, NULL)) ||
	    (argc > 5 && !g_ascii_string_to_unsigned(argv[5], 10, 2, 4000000, &threads, NULL)))
		return false;
	load->left = events;
	load->cpus = cpus;
	load->threads = MAX(threads, 2 * cpus);
	load->calls_a_turn = strcmp(argv[2], "syscalls") == 0 ? 50 : 0;
	return load->calls_a_turn || strcmp(argv[2], "sched") == 0;
}

int main(int argc, char **argv)
{
	struct recorder_config config = { .max_bytes = UINT64_MAX,
					  .blocking = true,
					  .notify = notify };
	struct load *load = &(struct load){ 0 };
	g_autoptr(GError) error = NULL;
	uint64_t events;

	if (!parse(argc, argv, load)) {
		fputs(USAGE, stderr);
		return 2;
	}
	events = load->left;
	config.directory = strcmp(argv[1], "-") == 0 ? NULL : argv[1];
	load->now_ns = 1000 * NS_PER_S;
	load->recorder = recorder_new(&config, &error);
	if (load->recorder) {
		set_up_all(load);
		run(load);
		recorder_close(load->recorder, &error);
	}
	if (error)
		notify(NULL, NULL, error->message);
	else if (!config.directory)
		printf("%.1f ns an event\n", (double)load->spent_ns / (double)events);
	return error != NULL;
}
