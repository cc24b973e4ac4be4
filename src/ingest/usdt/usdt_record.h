/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the USDT program shares with tracetop: the description of a site, and the record of a hit.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "../../base/usdt_terms.h"

#define USDT_SITE_LIMIT 8192
#define USDT_STRING_BYTES 1024

/* One place with a probe. Its index in the map of sites is its uprobe's cookie. */
struct usdt_site {
	__u32 class_id;
	__u32 file_id;
	__u32 is_function;
	__u32 string_count;
	__u32 operand_count;
	__u8 strings[USDT_STRING_LIMIT]; /* indexes into `operands` */
	struct usdt_operand operands[USDT_ARGUMENT_LIMIT];
};

/* One buffer of USDT_STRING_BYTES follows for each string. */
struct usdt_hit {
	__u64 time_ns;
	__u64 dropped; /* usdt_globals.dropped by then */
	__u32 class_id;
	__u32 cpu;
	__s32 pid;
	__s32 tid;
	__u8 is_foreign; /* the ids are not those of tracetop's pid namespace */
	__u8 count;
	__u8 types[USDT_ARGUMENT_LIMIT];
	char comm[16];
	__u64 values[USDT_ARGUMENT_LIMIT]; /* of a string: its length, or a negative errno */
};

struct usdt_globals {
	__u64 dropped; /* hits that found the ring full */
	__u64 namespace_device; /* tracetop's pid namespace; 0 for the root one */
	__u64 namespace_inode;
	__s32 own_pid;
	__u32 enabled;
};
