/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where a probe finds its arguments. The parser works that out from a binary, and the BPF program
 * follows it, so this header includes nothing.
 */
#pragma once

#define USDT_ARGUMENT_LIMIT 12
#define USDT_STRING_LIMIT 3

/* A register is known by its index in the kernel's struct pt_regs. */
#define USDT_X86_PC 16
#define USDT_ARM64_PC 32
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define USDT_PC USDT_ARM64_PC
#define USDT_REGISTER_COUNT 33
#else
#define USDT_PC USDT_X86_PC
#define USDT_REGISTER_COUNT 20
#endif

enum usdt_operand_kind {
	OPERAND_UNKNOWN,
	OPERAND_CONSTANT, /* `value` */
	OPERAND_REGISTER, /* `base` */
	OPERAND_MEMORY, /* at base + index * scale + value */
};

enum usdt_value_type {
	USDT_UNKNOWN,
	USDT_SIGNED,
	USDT_UNSIGNED,
	USDT_FLOAT,
	USDT_DOUBLE,
	USDT_STRING, /* the operand is its address */
};

struct usdt_operand {
	long long value;
	unsigned char kind;
	unsigned char type;
	unsigned char size; /* 1, 2, 4 or 8 bytes */
	unsigned char base;
	unsigned char index;
	unsigned char scale; /* 0 without an index */
};
