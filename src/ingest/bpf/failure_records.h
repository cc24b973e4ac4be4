/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of failure_probes.bpf.h. Only records.h includes this file. */
#pragma once

/* clang-format off */
#define FAILURE_RECORD_TYPES(X) \
	X(ARGUMENTS,   arguments_record, decode_arguments,   RECORD_IS_SYSCALL | RECORD_SIZE_IN_ARG) \
	X(EXIT_STATUS, no_record,        decode_exit_status, 0) \
	X(SIGNAL,      signal_record,    decode_signal,      0)
/* clang-format on */

/* Bits of a syscall's class: when the probes send its whole arguments, besides at a failure. */
#define CLASS_ARGUMENTS_AT_EXIT 0x4000
#define CLASS_ARGUMENTS_AT_ENTRY 0x8000

/* What the probes copy for one syscall. Arguments are counted from 1; 0 is none. */
struct argument_class {
	__u8 first;
	__u8 second;
	__u8 flags;
	__u8 unused;
};

#define FIRST_IS_ADDRESS 1
#define SECOND_IS_ARGV 2
#define GETS_SOCKET_OPTION 4
#define FORKS 8
#define SENT_AT_SUCCESS 16

/* A longer path is cut. */
#define ARGUMENT_TEXT_BYTES 2048
#define SOCKET_ADDRESS_BYTES 128

struct arguments_record {
	__u64 values[6];
	__u64 open_file_limit;
	__u16 id;
	__u16 error;
	__u16 lengths[2]; /* of the two texts, with their NULs; 0 if one could not be read */
	__u16 second_at; /* in `text` */
	__u8 class_flags;
	__u8 flags; /* enum arguments_flag */
	__u8 argv_is_cut;
	__u8 unused[3];
	char text[];
};

struct signal_record {
	__u32 signal;
	__u32 from_kernel;
};
