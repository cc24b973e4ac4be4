/* SPDX-License-Identifier: MIT */
/*
 * What tracetop and its parser exchange. A request and its answer lie in shared memory. A socket
 * carries the turn from one side to the other, and the descriptors of the files that the parser
 * asks for meanwhile. The parser may have been taken over, so tracetop checks all that it reads.
 */
#pragma once

#include "base/usdt_terms.h"
#include "symbols/unwinder.h"

/*
 * A program that links the parser becomes one, before main(), if it is started with this argv[0].
 * Its standard input must be a SOCK_SEQPACKET socket to its parent.
 */
extern const char parser_program_name[];

#define PARSER_NAME_LIMIT 1024
#define PARSER_MAPPING_LIMIT 2048
#define PARSER_SITE_LIMIT 2048
#define PARSER_TEXT_BYTES (128 << 10)
#define BUILD_ID_TEXT_BYTES 136

#ifdef __aarch64__
#define NATIVE_SP ARM64_SP
#else
#define NATIVE_SP X86_RSP
#endif

/* ---- The socket ---- */

enum parser_message_type {
	/* To the parser */
	PARSER_SHARE, /* first, with the shared memory */
	PARSER_UNWIND,
	PARSER_DESCRIBE, /* one address of the only mapping */
	PARSER_FIND_SITES, /* for uprobes, in the only mapping */
	PARSER_EXPIRE, /* only let go of what is not in use */
	PARSER_FILE, /* the answer to PARSER_NEED_FILE, with a descriptor if there is such a file */
	/* From the parser */
	PARSER_NEED_FILE,
	PARSER_DONE,
};

enum wanted_file {
	WANT_BINARY,
	WANT_PERF_MAP,
	WANT_MEMORY, /* to read code objects */
	WANT_MEMORY_IF_UNMOVED, /* to read frames: only if the thread still runs, or still sleeps */
	WANT_DEBUG_FILE,
};

/* Where a separate debug file may be, in the order in which the parser asks. */
enum debug_location {
	DEBUG_BY_BUILD_ID,
	DEBUG_BY_BUILD_ID_IN_CONTAINER,
	DEBUG_BESIDE_BINARY,
	DEBUG_IN_HIDDEN_FOLDER,
	DEBUG_IN_SYSTEM_FOLDER,
	DEBUG_BY_DEBUGINFOD,
	DEBUG_LOCATION_COUNT
};

struct parser_message {
	uint32_t type;

	/* PARSER_NEED_FILE. An empty string is unknown. */
	uint32_t wanted;
	uint32_t mapping; /* an index, for a binary or its debug file */
	uint32_t location;
	char build_id[BUILD_ID_TEXT_BYTES]; /* in hex */
	char link[256]; /* from .gnu_debuglink or .gnu_debugaltlink */

	/* PARSER_FILE, for a binary */
	uint64_t file_key;
	uint64_t skip_dwarf;
};

/* Never waits. Passes a copy of `fd` along unless it is negative. */
bool parser_send(int socket, const struct parser_message *message, int fd);
/* Terminates the strings. `*fd` is -1 if none came; if `fd` is NULL, none is accepted. */
bool parser_receive(int socket, struct parser_message *message, int *fd);

/* ---- The shared memory ---- */

enum mapping_kind {
	MAPPING_FILE,
	MAPPING_ANONYMOUS,
	MAPPING_VDSO
};

/* Any other key stands for one version of one file, whatever its path. */
enum {
	FILE_KEY_UNOPENED,
	FILE_KEY_UNUSABLE,
	FILE_KEY_VDSO,
	FILE_KEY_FIRST
};

struct parser_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the file; for anonymous memory, the same as `start` */
	uint64_t file_key;
	enum mapping_kind kind;
};

struct parser_request {
	uint64_t now_ns;
	uint64_t address_space; /* an id that is never reused */
	uint32_t mapping_count;

	/* PARSER_DESCRIBE */
	uint64_t offset; /* from the binary's base address */
	char build_id[BUILD_ID_TEXT_BYTES]; /* that the binary must have, unless it is empty */

	/* PARSER_FIND_SITES */
	char function[PARSER_NAME_LIMIT]; /* empty for the USDT probes */

	/* PARSER_UNWIND */
	enum stack_moment moment;
	bool is_main_thread;
	struct user_registers registers;
	size_t stack_size;
	struct python_stack python; /* `count` is 0 if no probe has walked them */

	struct parser_mapping mappings[PARSER_MAPPING_LIMIT]; /* by address */
	uint8_t stack[UNWIND_STACK_BYTES_LIMIT];
};

#define NO_MAPPING UINT32_MAX

struct parser_frame {
	uint64_t offset; /* what stands for a missing name */
	uint32_t mapping;
	uint32_t function; /* an index into `text`; 0 if unknown */
	uint32_t file; /* the same */
	uint32_t line;
	uint8_t kind; /* enum code_kind */
	uint8_t inlined;
};

/* A USDT probe, or the entry of a function. tracetop checks its members where it uses them. */
struct parser_site {
	uint64_t offset; /* in the file */
	uint64_t semaphore; /* the same, or 0 */
	uint32_t name; /* an index into `text`, of PROVIDER:NAME */
	uint32_t operand_count;
	struct usdt_operand operands[USDT_ARGUMENT_LIMIT];
};

enum answer_flag {
	ANSWER_CUT_SHORT = 1 << 0,
	ANSWER_LEFT_MAPPINGS = 1 << 1, /* it came to an address in none of the mappings */
	ANSWER_HAS_PERF_MAP = 1 << 2,
	ANSWER_RUNS_PYTHON = 1 << 3, /* `python` is set */
	ANSWER_OTHER_PYTHON = 1 << 4, /* of a version or build whose layout is unknown */
	ANSWER_RESAMPLED = 1 << 5, /* the frames are where the thread runs now */
	ANSWER_IS_GO = 1 << 6,
	ANSWER_MAY_THROW = 1 << 7, /* the function is C++ or Rust */
};

struct parser_answer {
	struct answer_summary {
		uint32_t flags;
		uint32_t frame_count;
		uint32_t site_count;
		uint32_t text_size;
		/* Indexes into `text`, of lists with colons: DT_NEEDED and DT_RUNPATH. */
		uint32_t libraries;
		uint32_t library_folders;
		struct python_process python;
	} summary;
	struct parser_frame frames[UNWIND_USER_FRAME_LIMIT];
	struct parser_site sites[PARSER_SITE_LIMIT];
	char text[PARSER_TEXT_BYTES];
};

/* Returns the text's index, or 0 if there is no text. The caller has made sure of the room. */
uint32_t parser_answer_add_text(struct parser_answer *answer, const char *text);

/* NULL for index 0. */
static inline const char *parser_answer_text(const struct parser_answer *answer, uint32_t index)
{
	return index ? answer->text + index : NULL;
}

/* What the parser is working on, which takes the blame if it crashes or hangs. */
struct parser_progress {
	volatile uint32_t mapping;
	volatile uint32_t in_dwarf;
};

struct parser_memory {
	struct parser_progress progress;
	struct parser_request request;
	struct parser_answer answer;
};
