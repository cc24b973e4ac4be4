/* SPDX-License-Identifier: MIT */
/*
 * usage: print_stacks [--debuginfod] [--kill] [--bytes=N] [--repeat=N] [--until=FUNCTION] PID
 *
 * Takes the stack of each thread of a process through ptrace, and prints what the unwinder makes of
 * it. A test stops the process first, so that a debugger can be asked about the very same stacks.
 * With --kill, the process is dead before anything is unwound, and its mappings come as the
 * side-band records would. --until unwinds again and again, until a download has named that
 * function.
 *
 * The lines are "thread TID whole|cut", "frame KIND FUNCTION BINARY FILE LINE FLAGS", "hint TEXT"
 * and "notice TEXT", with tabs between the fields.
 */
#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/parser_protocol.h"

struct taken_stack {
	struct raw_stack raw;
	struct user_registers registers;
	uint8_t bytes[UNWIND_STACK_BYTES_LIMIT];
};

static struct user_registers registers_of(pid_t tid)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }))
		g_error("cannot read the registers of %d", tid);
#ifdef __aarch64__
	struct user_registers registers = { .pc = r.pc, .known = UINT32_MAX };

	memcpy(registers.general, r.regs, sizeof(r.regs));
	registers.general[ARM64_SP] = r.sp;
	return registers;
#else
	return (struct user_registers){ r.rip,
					{ r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
					  r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 },
					0xffff };
#endif
}

static struct taken_stack *take(pid_t pid, pid_t tid, size_t limit)
{
	struct taken_stack *taken = g_new0(struct taken_stack, 1);
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);

	if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
	    waitpid(tid, NULL, __WALL) != tid)
		g_error("cannot stop %d", tid);
	taken->registers = registers_of(tid);

	int memory = open(path, O_RDONLY);
	ssize_t size = pread(memory, taken->bytes, MIN(limit, sizeof(taken->bytes)),
			     (off_t)taken->registers.general[NATIVE_SP]);

	close(memory);
	taken->raw = (struct raw_stack){
		.pid = pid,
		.tid = tid,
		.time_ns = clock_now_ns(),
		.moment = STACK_STILL_ASLEEP,
		.registers = &taken->registers,
		.bytes = taken->bytes,
		.size = MAX(size, 0),
	};
	return taken;
}

static void note_mappings(struct unwinder *unwinder, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
	FILE *maps = fopen(path, "r");
	char line[PATH_MAX], permissions[5];
	struct code_mapping mapping;
	int name;

	unwinder_note_fork(unwinder, pid, clock_now_ns(), getppid());
	unwinder_note_exec(unwinder, pid, clock_now_ns());
	while (fgets(line, sizeof(line), maps)) {
		sscanf(g_strchomp(line),
		       "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.start,
		       &mapping.size, permissions, &mapping.offset, &mapping.inode, &name);
		mapping.size -= mapping.start;
		mapping.path = line + name;
		if (permissions[2] == 'x')
			unwinder_note_mmap(unwinder, pid, clock_now_ns(), &mapping);
	}
	fclose(maps);
}

static void print(pid_t tid, const struct named_stack *stack)
{
	static const char *const kinds[] = { "native", "kernel", "jit", "python" };

	printf("thread\t%d\t%s\n", tid, stack->cut_short ? "cut" : "whole");
	for (size_t i = 0; i < stack->count; i++) {
		const struct named_frame *frame = &stack->frames[i];

		printf("frame\t%s\t%s\t%s\t%s\t%" PRIu32 "\t%s\n", kinds[frame->kind],
		       frame->function, frame->binary, frame->file ?: "", frame->line,
		       frame->inlined ? "inlined" : "");
	}
	if (stack->hint)
		printf("hint\t%s\n", stack->hint);
}

static bool has_function(const struct named_stack *stack, const char *function)
{
	for (size_t i = 0; i < stack->count; i++)
		if (!strcmp(stack->frames[i].function, function))
			return true;
	return false;
}

static void await_function(struct unwinder *unwinder, const struct raw_stack *raw,
			   const char *function)
{
	uint64_t deadline_ns = clock_now_ns() + 60 * NS_PER_S;

	while (!has_function(unwinder_unwind(unwinder, raw), function) &&
	       clock_now_ns() < deadline_ns)
		g_usleep(20000);
}

static void print_cost(struct unwinder *unwinder, const struct raw_stack *raw, int repeat)
{
	uint64_t parser_ns = unwinder_parser_cpu_ns(unwinder);
	uint64_t own_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (int i = 0; i < repeat; i++)
		unwinder_unwind(unwinder, raw);
	fprintf(stderr, "CPU so far: %" PRIu64 " ms; for each repeat: %" PRIu64 " ns\n",
		(parser_ns + own_ns) / NS_PER_MS,
		(unwinder_parser_cpu_ns(unwinder) - parser_ns +
		 clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns) /
			repeat);
}

int main(int argc, char **argv)
{
	gboolean debuginfod = false, kill_first = false;
	int limit = UNWIND_STACK_BYTES_LIMIT, repeat = 0;
	g_autofree char *until = NULL;
	const GOptionEntry options[] = {
		{ "debuginfod", .arg = G_OPTION_ARG_NONE, .arg_data = &debuginfod },
		{ "kill", .arg = G_OPTION_ARG_NONE, .arg_data = &kill_first },
		{ "bytes", .arg = G_OPTION_ARG_INT, .arg_data = &limit },
		{ "repeat", .arg = G_OPTION_ARG_INT, .arg_data = &repeat },
		{ "until", .arg = G_OPTION_ARG_STRING, .arg_data = &until },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("PID");

	g_option_context_add_main_entries(context, options, NULL);
	if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2)
		return 2;

	pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
	struct unwinder *unwinder = unwinder_new(debuginfod);
	g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) folder = g_dir_open(tasks, 0, NULL);
	g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(g_free);
	const char *name;

	if (kill_first)
		note_mappings(unwinder, pid);
	while (folder && (name = g_dir_read_name(folder)))
		g_ptr_array_add(stacks, take(pid, (pid_t)strtol(name, NULL, 10), limit));
	if (kill_first) {
		kill(pid, SIGKILL);
		while (waitpid(-1, NULL, __WALL) > 0)
			continue;
		unwinder_note_exit(unwinder, pid, clock_now_ns());
	}
	for (guint i = 0; i < stacks->len; i++) {
		const struct taken_stack *taken = stacks->pdata[i];

		if (until)
			await_function(unwinder, &taken->raw, until);
		print(taken->raw.tid, unwinder_unwind(unwinder, &taken->raw));
		if (repeat && !i)
			print_cost(unwinder, &taken->raw, repeat);
	}
	for (char *notice; (notice = unwinder_next_notice(unwinder)); g_free(notice))
		printf("notice\t%s\n", notice);
	unwinder_free(unwinder);
	return 0;
}
