/* SPDX-License-Identifier: MIT */
#include "symbols/hints.h"

#include <string.h>

#include "symbols/process_files.h"

#define JVM_LIBRARY "libjvm.so"
#define JVM_FLAG "-XX:+PreserveFramePointer"
/* The frame of every JavaScript function that has not been compiled. */
#define V8_INTERPRETER "Builtins_InterpreterEntryTrampoline"
#define NODE_ADVICE "start node with --perf-basic-prof --interpreted-frames-native-stack"

/* The runtimes that write a perf map only if they are started that way. */
static const struct {
	const char *file; /* how the name of one of its files starts */
	const char *language;
	const char *advice;
} runtimes[] = {
	{ "node", "JavaScript", NODE_ADVICE },
	{ "libnode.so", "JavaScript", NODE_ADVICE },
	{ "libcoreclr.so", ".NET", "start the program with DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "Erlang", "start erl with +JPperf true" },
	{ "libruby.so", "Ruby", "start ruby with --yjit-perf" },
};

static bool maps_file(const struct address_space *space, const char *name)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		const char *path = address_space_mapping(space, i)->path;

		if (path && g_str_has_prefix(strrchr(path, '/') + 1, name))
			return true;
	}
	return false;
}

static bool proc_file_has(pid_t pid, const char *name, const char *word)
{
	size_t size = 0;
	g_autofree char *text = process_files_read(pid, name, &size);

	return text && memmem(text, size, word, strlen(word));
}

bool hints_jit_omits_frame_pointer(struct address_space *space)
{
	if (!space->flags_read)
		space->keeps_frame_pointer = !maps_file(space, JVM_LIBRARY) ||
					     proc_file_has(space->pid, "cmdline", JVM_FLAG) ||
					     proc_file_has(space->pid, "environ", JVM_FLAG);
	space->flags_read = true;
	return !space->keeps_frame_pointer;
}

static char *hint_for_jvm(struct address_space *space, bool lacks_names)
{
	bool lacks_callers = hints_jit_omits_frame_pointer(space);

	if (lacks_names)
		return g_strdup_printf(
			"To name Java's methods, run: jcmd %d Compiler.perfmap%s", space->pid,
			lacks_callers ? "; for their callers, start java with " JVM_FLAG : "");
	return lacks_callers
		       ? g_strdup("For the callers of Java's methods, start java with " JVM_FLAG)
		       : NULL;
}

/* musl is built without .eh_frame, but its debug file has .debug_frame. */
static bool ends_in_musl(const struct address_space *space, const struct parser_answer *answer)
{
	const struct parser_frame *last = &answer->frames[MAX(answer->summary.frame_count, 1) - 1];
	const struct mapping *mapping = address_space_mapping(space, last->mapping);

	return answer->summary.frame_count && answer->summary.flags & ANSWER_CUT_SHORT &&
	       !last->file && mapping && mapping->path &&
	       (strstr(mapping->path, "/ld-musl-") || strstr(mapping->path, "-musl/libc.so"));
}

char *hints_for_answer(struct address_space *space, const struct parser_answer *answer)
{
	bool has_jit = false, lacks_names = false;

	if (answer->summary.flags & ANSWER_OTHER_PYTHON)
		return g_strdup(
			"Python's functions are named only for CPython 3.9 to 3.14 with the "
			"GIL; from 3.12 on, python -X perf names them too");
	for (uint32_t i = 0; i < answer->summary.frame_count; i++) {
		const struct parser_frame *frame = &answer->frames[i];
		const char *function = parser_answer_text(answer, frame->function);

		has_jit |= frame->kind == CODE_JIT;
		lacks_names |=
			frame->kind == CODE_JIT ? !function : !g_strcmp0(function, V8_INTERPRETER);
	}
	if (has_jit && maps_file(space, JVM_LIBRARY))
		return hint_for_jvm(space, lacks_names);
	if (ends_in_musl(space, answer))
		return g_strdup("For whole stacks through musl, install its debug file: "
				"apk add musl-dbg");
	if (!lacks_names || answer->summary.flags & ANSWER_HAS_PERF_MAP)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
		if (maps_file(space, runtimes[i].file))
			return g_strdup_printf("To name its %s functions, %s", runtimes[i].language,
					       runtimes[i].advice);
	return g_strdup_printf("To name its generated code, have it write /tmp/perf-%d.map",
			       process_files_inner_pid(space->pid));
}
