/* SPDX-License-Identifier: MIT */
#include "state/public/code_origin.h"

#include <glib.h>
#include <string.h>

/* A word that ends in '*' matches the start of a name, and any other the whole. */
/* clang-format off */
static const char *const libc_binaries[] = {
	"libc.so*", "libc-2.*", "libc.musl*", "ld-*", "libpthread*", "librt.so*", "librt-*",
	"libm.so*", "libm-2.*", "libdl*", "libresolv*", "libnss_*", "libgcc_s*", "libasan*",
	"libtsan*", "[vdso]", "linux-vdso*", NULL
};

/* What a statically linked program has of libc. */
static const char *const libc_functions[] = {
	"__*", "_start*", "_IO_*", "_int_*", "_dl_*", "pthread_*", "futex_*", "lll_*", "sem_*",
	"start_thread", "libc_start_main*", "clone", "clone3", "syscall", "sccp", "read", "readv",
	"write", "writev", "pread*", "pwrite*", "recv", "recvfrom", "recvmsg", "send", "sendto",
	"sendmsg", "accept", "accept4", "connect", "poll", "ppoll", "select", "pselect", "epoll_wait",
	"epoll_pwait*", "sleep", "usleep", "nanosleep", "clock_nanosleep*", "clock_gettime", "pause",
	"wait4", "waitpid", "fsync", "fdatasync", "flock", "fcntl*", "semop", "semtimedop",
	"sched_yield", "mmap", "munmap", "malloc", "free", "memcpy", "memmove", "memset", NULL
};

static const char *const runtime_binaries[] = {
	"libstdc++*", "libc++*", "libstd-*", "libjvm.so", "libjava.so", "libjli.so", "libnio.so",
	"libnet.so", "libgomp*", "libjemalloc*", "libtcmalloc*", "libmimalloc*", NULL
};

static const char *const runtime_functions[] = {
	/* C++ and Rust */
	"std::*", "core::*", "alloc::*", "parking_lot*", "lock_api::*", "operator new*",
	"operator delete*",
	/* Go */
	"runtime.*", "runtime/*", "internal/*", "syscall.*", "sync.*", "sync/*", "time.*", "os.*",
	"io.*", "bufio.*", "fmt.*", "net.*",
	/* The JVM's interpreter and stubs, which a perf map lists beside the methods */
	"Interpreter", "StubRoutines*", "call_stub", NULL
};

/* Where the inlined functions of a standard library come from. */
static const char *const runtime_folders[] = { "/include/c++/", "/rustc/", NULL };

static const char *const script_library_functions[] = {
	"java.*", "javax.*", "jdk.*", "sun.*", "Builtin:*", "Builtins_*", "BytecodeHandler:*", NULL
};
/* clang-format on */

static bool is_listed(const char *name, const char *const *words)
{
	for (; name && *words; words++) {
		size_t length = strlen(*words);

		if ((*words)[length - 1] == '*' ? !strncmp(name, *words, length - 1)
						: !strcmp(name, *words))
			return true;
	}
	return false;
}

/* Skips a return type, as in "void std::sort<T>(T, T)", and the '<' of Rust's "<T as Trait>". */
static const char *qualified_name(const char *function)
{
	const char *name = function + strspn(function, "<&");
	size_t length = strcspn(name, "<(");
	const char *space = name == function && name[length] ? memrchr(name, ' ', length) : NULL;

	return space && !g_str_has_prefix(name, "operator") ? space + 1 : name;
}

static bool is_script_library(const struct callframe *frame)
{
	const char *file = frame->file ? frame->file : "";

	return is_listed(qualified_name(frame->function), script_library_functions) ||
	       g_str_has_prefix(file, "node:") || g_str_has_prefix(file, "<frozen ") ||
	       (strstr(file, "/python3.") && !strstr(file, "-packages/"));
}

static bool is_runtime(const struct callframe *frame)
{
	for (const char *const *folder = runtime_folders; frame->file && *folder; folder++)
		if (strstr(frame->file, *folder))
			return true;
	return is_listed(path_last_part(frame->binary), runtime_binaries) ||
	       is_listed(qualified_name(frame->function), runtime_functions);
}

enum code_origin code_origin_of(const struct callframe *frame)
{
	if (frame->kernel)
		return ORIGIN_KERNEL;
	if (is_listed(path_last_part(frame->binary), libc_binaries))
		return ORIGIN_LIBC;
	if (is_runtime(frame))
		return ORIGIN_RUNTIME;
	if (frame->script)
		return is_script_library(frame) ? ORIGIN_SCRIPT_LIBRARY : ORIGIN_SCRIPT;
	return is_listed(frame->function, libc_functions) ? ORIGIN_LIBC : ORIGIN_PROGRAM;
}
