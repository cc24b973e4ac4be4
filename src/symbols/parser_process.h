/* SPDX-License-Identifier: MIT */
/*
 * Runs the parser: the sandboxed child process, in parser/, that reads binaries, perf maps and
 * stacks. This side starts it, hands it the files that it asks for, checks its answers, and
 * replaces it if it crashes, hangs or grows too large. The file that it failed on is not given to
 * it again.
 *
 * The unwinder owns one, and so does symbols.c. Each is used on one thread, and the child ends with
 * that thread.
 */
#pragma once

#include "symbols/address_space.h"

/* The longest that the parser may take over one request, the loading of its files included. */
#define PARSER_TIMEOUT_SECONDS 10

enum download_policy {
	DOWNLOAD_NEVER,
	DOWNLOAD_IN_BACKGROUND, /* a slow download serves later requests */
	DOWNLOAD_AND_WAIT,
};

struct parser_process;

/* The child is started by the first request. */
struct parser_process *parser_process_new(enum download_policy downloads);
void parser_process_free(struct parser_process *parser);

/*
 * These return NULL if the parser has failed. An answer lasts until the next request, and its
 * counts and string indexes are in range.
 */
const struct parser_answer *parser_process_unwind(struct parser_process *parser,
						  struct address_space *space,
						  const struct raw_stack *raw);
/* The frames at an offset from a binary's base address. `build_id` may be NULL. */
const struct parser_answer *parser_process_describe(struct parser_process *parser, const char *path,
						    const char *build_id, uint64_t offset);
/*
 * The USDT probes of a mapping that process_files_open_binary() has opened, or else the entries of
 * `function`. NULL too if another file has taken that one's place.
 */
const struct parser_answer *parser_process_find_sites(struct parser_process *parser,
						      const struct address_space *space,
						      const struct mapping *mapping,
						      const char *function);

/* Makes an idle parser let go of its files, which would keep their file systems busy. */
void parser_process_expire(struct parser_process *parser);
/* A sentence about a failure, once, for g_free(). NULL if there is no more. */
char *parser_process_next_notice(struct parser_process *parser);
uint64_t parser_process_cpu_ns(struct parser_process *parser);
pid_t parser_process_pid(const struct parser_process *parser);
