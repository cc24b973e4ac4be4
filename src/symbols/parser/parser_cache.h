/* SPDX-License-Identifier: MIT */
/*
 * What the parser keeps from one request to the next: binaries, and the perf maps and interpreters
 * of processes. It asks tracetop for the files that it lacks. Nothing is dropped during a request,
 * so pointers into it hold until the answer has been written.
 */
#pragma once

#include "base/intmap.h"
#include "symbols/parser/binary.h"
#include "symbols/parser/perf_map.h"

/* What belongs to one address space. */
struct process_runtimes {
	struct perf_map *perf_map; /* NULL if it has none */
	int perf_map_fd;
	uint64_t perf_map_asked_ns;
	uint64_t perf_map_read_ns;

	struct python_runtime *python; /* NULL if it runs none, or none that can be read */
	uint64_t python_file_key; /* of the binary that holds the interpreter; 0 if there is none */
};

struct parser_cache {
	int socket;
	struct parser_memory *shared;
	struct binary_host host;
	struct intmap binaries; /* struct cache_entry, by file key */
	struct intmap processes; /* the same, by the id of the address space */
	uint64_t expired_ns;
};

void parser_cache_init(struct parser_cache *cache, int socket, struct parser_memory *shared);
/* Drops what has not been used lately, and what is over the limits. For between requests. */
void parser_cache_expire(struct parser_cache *cache);

/* The index of the request's mapping that holds the address, or NO_MAPPING. */
uint32_t parser_cache_find_mapping(const struct parser_cache *cache, uint64_t address);
/* The binary of one of the request's mappings, or NULL. It takes the blame for a crash from now. */
struct binary *parser_cache_binary(struct parser_cache *cache, uint32_t mapping);
/* Those of the request's process. NULL if it has had none so far, unless `create` is set. */
struct process_runtimes *parser_cache_process(struct parser_cache *cache, bool create);
/* The up-to-date perf map of the request's process, or NULL. */
struct perf_map *parser_cache_perf_map(struct parser_cache *cache);
/* Asks tracetop for a file of the request's process. Returns a descriptor or -1. */
int parser_cache_ask(struct parser_cache *cache, enum wanted_file wanted);
