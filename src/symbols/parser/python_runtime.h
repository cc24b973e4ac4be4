/* SPDX-License-Identifier: MIT */
/*
 * Names the frames of a CPython process by reading its code objects. The process runs on meanwhile,
 * so every read may fail or give nonsense. The parser keeps one for each such process.
 */
#pragma once

#include "symbols/parser/elf_image.h"
#include "symbols/parser/source_frame.h"
#include "symbols/python_walk.h"

/* What a binary says about the interpreter in it. Addresses are the file's own. */
struct python_build {
	uint64_t runtime; /* _PyRuntime; 0 if the binary holds no interpreter */
	uint64_t code_type; /* PyCode_Type */
	unsigned int minor; /* 11 for Python 3.11; 0 if it is too old, or has no GIL */
};

struct python_call {
	struct source_frame source;
	bool from_c; /* it is the outermost of those that one native frame evaluates */
};

struct python_runtime;

struct python_build python_build_of(const struct elf_image *image);

/* `bias` is where the binary is loaded. NULL if the layout of that version is unknown. */
struct python_runtime *python_runtime_new(const struct python_build *build, uint64_t bias);
void python_runtime_free(struct python_runtime *python);
/* Takes over a descriptor of /proc/PID/mem. */
void python_runtime_set_memory(struct python_runtime *python, int fd);

/* NULL while the interpreter has not been started. */
const struct python_process *python_runtime_process(struct python_runtime *python);
/* Lists the frames that a thread has now. */
void python_runtime_walk(struct python_runtime *python, uint64_t sp, bool is_main,
			 struct python_stack *stack);
/*
 * Names frames, innermost first, up to the last that can be read, and returns how many `calls` it
 * has filled. `*whole` says whether that was all. The names last until the next call.
 */
size_t python_runtime_name(struct python_runtime *python, const struct python_stack *stack,
			   uint64_t now_ns, struct python_call calls[PYTHON_FRAME_LIMIT],
			   bool *whole);
