/* SPDX-License-Identifier: MIT */
/*
 * Counters that tracetop shows live, for any language. See tracetop-counter(3), and build with
 * `pkg-config --cflags --libs tracetop-counter`.
 *
 *	TRACEPOINT_COUNTER(shop, orders, 0);
 *
 *	tracepoint_counter_inc(shop, orders, 1);
 *
 * Any thread or signal handler may use a counter at any time. The macros whose names begin with
 * "tracepoint", in either case, are for programs to use, and so are tracetop_counter_create() and
 * the three functions after it. The rest is what the macros expand to.
 */
#ifndef TRACETOP_COUNTER_H
#define TRACETOP_COUNTER_H

#include <stdint.h>

/* Defines a counter, at file scope. `initial` is a constant. */
#define TRACEPOINT_COUNTER(provider, name, initial)                                              \
	TRACETOP_COUNTER_DEFINE(tracetop_counter_##provider##___##name,                          \
				tracetop_counter_load_##provider##___##name,                     \
				tracetop_counter_unload_##provider##___##name, #provider, #name, \
				initial)

/* Declares a counter that another file defines. */
#define TRACEPOINT_COUNTER_EXTERN(provider, name) \
	TRACETOP_COUNTER_DECLARE(tracetop_counter_##provider##___##name)

/* Adds a signed 64-bit amount. Emits no event. */
#define tracepoint_counter_inc(provider, name, amount) \
	tracetop_counter_add(&tracetop_counter_##provider##___##name, amount)

/* Gives the counter a value, and emits tracetop_counter:report. */
#define tracepoint_counter_set(provider, name, value) \
	tracetop_counter_set(&tracetop_counter_##provider##___##name, value)

/* Emits tracetop_counter:report. */
#define tracepoint_counter_flush(provider, name) \
	tracetop_counter_flush(&tracetop_counter_##provider##___##name)

/* The longest provider or name, with its NUL. */
#define TRACETOP_COUNTER_NAME_SIZE 112

#ifdef __cplusplus
#define TRACETOP_COUNTER_DECLARE(symbol) extern "C" struct tracetop_counter symbol
#define TRACETOP_COUNTER_ASSERT static_assert
#define TRACETOP_COUNTER_NULL nullptr
extern "C" {
#else
#define TRACETOP_COUNTER_DECLARE(symbol) extern struct tracetop_counter symbol
#define TRACETOP_COUNTER_ASSERT __extension__ _Static_assert
#define TRACETOP_COUNTER_NULL 0
#endif

/* Priority 101 puts a counter's life around that of its module's ordinary static objects. */
#define TRACETOP_COUNTER_DEFINE(symbol, load, unload, provider, name, initial)                \
	TRACETOP_COUNTER_DECLARE(symbol);                                                     \
	__attribute__((constructor(101))) static void load(void)                              \
	{                                                                                     \
		tracetop_counter_load(&(symbol));                                             \
	}                                                                                     \
	__attribute__((destructor(101))) static void unload(void)                             \
	{                                                                                     \
		tracetop_counter_unload(&(symbol));                                           \
	}                                                                                     \
	TRACETOP_COUNTER_ASSERT(sizeof(provider) <= TRACETOP_COUNTER_NAME_SIZE &&             \
					sizeof(name) <= TRACETOP_COUNTER_NAME_SIZE,           \
				"a counter's provider and name have at most 111 bytes each"); \
	TRACETOP_COUNTER_ASSERT((initial)*0 == 0, "the initial value must be a constant");    \
	struct tracetop_counter symbol = { 0, 0, initial, provider, name, { 0, 0 } }

/* Programs embed this, so its layout never changes. */
struct tracetop_counter {
	uint32_t slot; /* its column in every row; 0 while it has none */
	uint32_t loads;
	int64_t initial;
	const char *provider;
	const char *name;
	uint64_t reserved[2];
};

typedef uint64_t tracetop_counter_cell __attribute__((aligned(8)));

#pragma GCC visibility push(default)

/* The cells that only this thread writes. The initial-exec model never allocates on first use. */
extern __thread tracetop_counter_cell *tracetop_counter_row
	__attribute__((tls_model("initial-exec")));

void tracetop_counter_load(struct tracetop_counter *counter);
void tracetop_counter_unload(struct tracetop_counter *counter);
void tracetop_counter_add_slowly(struct tracetop_counter *counter, int64_t amount);

/*
 * For other languages, and for names that are known only at run time. Calls with the same names
 * give the same counter, which lasts until the process ends. NULL, with errno set, on failure.
 * It allocates, so it is not for signal handlers.
 */
struct tracetop_counter *tracetop_counter_create(const char *provider, const char *name,
						 int64_t initial);
/* These do nothing if `counter` is NULL. */
void tracetop_counter_increment(struct tracetop_counter *counter, int64_t amount);
void tracetop_counter_set(struct tracetop_counter *counter, int64_t value);
void tracetop_counter_flush(struct tracetop_counter *counter);

#pragma GCC visibility pop

static __inline__ void tracetop_counter_add(struct tracetop_counter *counter, int64_t amount)
{
	tracetop_counter_cell *row = __atomic_load_n(&tracetop_counter_row, __ATOMIC_RELAXED);
	uint32_t slot = __atomic_load_n(&counter->slot, __ATOMIC_RELAXED);

	if (__builtin_expect(!row || !slot, 0)) {
		tracetop_counter_add_slowly(counter, amount);
		return;
	}
#if defined(__x86_64__) && !defined(TRACETOP_COUNTER_PORTABLE)
	/* One instruction, so no signal handler can come between its load and its store. */
	__asm__ __volatile__("add{q %1, %0| %0, %1}" : "+m"(row[slot]) : "er"(amount) : "cc");
#else
	/* A signal handler that comes in between finds no row, and adds to the shared one. */
	__atomic_store_n(&tracetop_counter_row, TRACETOP_COUNTER_NULL, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	__atomic_store_n(&row[slot], __atomic_load_n(&row[slot], __ATOMIC_RELAXED) + amount,
			 __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	__atomic_store_n(&tracetop_counter_row, row, __ATOMIC_RELAXED);
#endif
}

#ifdef __cplusplus
}
#endif

#endif
