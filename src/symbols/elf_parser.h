/* SPDX-License-Identifier: MIT */
/*
 * The ELF parser is a child process that reads one program or library with libdw. Any traced user
 * can name the file, so the parser runs in the sandbox of sandbox.h and gets its files as
 * descriptors. binary.c starts it, owns it and distrusts its messages. It has one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A program that links this module becomes a parser, before main(), if it is started with this
 * argv[0]. Its standard input must be a SOCK_SEQPACKET socket to its parent.
 */
extern const char elf_parser_name[];

#define PARSER_NAME_LIMIT 1024

enum parser_message_type {
	PARSER_LOAD, /* to the parser, first, with the binary's descriptor */
	PARSER_DESCRIBE, /* to the parser */
	PARSER_NEED_FILE, /* from the parser, while it works on PARSER_DESCRIBE */
	PARSER_FILE, /* the answer to that, with a descriptor if there is such a file */
	PARSER_NAMES, /* the answer to PARSER_DESCRIBE */
};

/* Where a separate debug file may be, in the order in which the parser asks. */
enum debug_location {
	DEBUG_BY_BUILD_ID,
	DEBUG_BY_LINK,
	DEBUG_BY_DEBUGINFOD,
	DEBUG_LOCATION_COUNT
};

/* An empty string is unknown. */
struct parser_message {
	uint32_t type;
	uint32_t location; /* PARSER_NEED_FILE */
	uint64_t offset; /* PARSER_DESCRIBE */
	char build_id[136]; /* PARSER_LOAD and PARSER_NEED_FILE, in hex */
	char name[PARSER_NAME_LIMIT]; /* the debug link of PARSER_NEED_FILE, or the function */
	char source_line[PARSER_NAME_LIMIT + 16];
};

/* Never waits. Passes a copy of `fd` along unless it is negative. */
bool parser_send(int socket, const struct parser_message *message, int fd);
/* Terminates the strings. `*fd` is -1 if none came; if `fd` is NULL, none is accepted. */
bool parser_receive(int socket, struct parser_message *message, int *fd);
