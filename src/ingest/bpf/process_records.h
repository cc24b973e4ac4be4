/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of process_probes.bpf.h. Only records.h includes this file. */
#pragma once

#define PROCESS_RECORD_TYPES(X) X(PROGRAM, program_record, decode_program, RECORD_SIZE_IN_ARG)

#define ARGUMENT_BYTES 4096 /* COMMAND_LINE_BYTES of ingest/process/command_line.h */

/* A program has started, or its process is exiting. */
struct program_record {
	__s32 tid;
	__u32 uid;
	__u64 max_rss_pages;
	__u16 length; /* of `arguments` */
	__u8 cut; /* there were more */
	__u8 started;
	__u32 unused;
	char arguments[0]; /* each ends in NUL */
};
