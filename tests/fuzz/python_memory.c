/* SPDX-License-Identifier: MIT */
/* The input is the memory of a Python process from address 0, and its first byte the version. */
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/parser/python_runtime.h"

#define CODE_TYPE 0xc0de

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_frames(struct python_runtime *python, uint64_t now_ns)
{
	struct python_call calls[PYTHON_FRAME_LIMIT];
	struct python_stack stack;
	bool whole;

	python_runtime_walk(python, 0, true, &stack);

	size_t count = python_runtime_name(python, &stack, now_ns, calls, &whole);

	g_assert(count <= stack.count);
	for (size_t i = 0; i < count; i++)
		g_assert(g_utf8_validate(calls[i].source.function, -1, NULL) &&
			 g_utf8_validate(calls[i].source.file ?: "", -1, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct python_build build = { .code_type = CODE_TYPE, .minor = size ? data[0] : 0 };
	struct python_runtime *python = python_runtime_new(&build, 0);

	if (!python)
		return 0;

	int fd = memfd_create("memory", 0);

	python_runtime_set_memory(python, fd);
	if (write(fd, data, size) == (ssize_t)size && python_runtime_process(python)) {
		name_frames(python, 0);
		name_frames(python, UINT32_MAX);
	}
	python_runtime_free(python);
	return 0;
}
