/* SPDX-License-Identifier: MIT */
#include "export/dump/dump_arguments.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/syscall_signatures.h"
#include "base/syscalls.h"

/* It applies to a number whose bits under `mask` are `value`. */
struct named_bits {
	uint32_t mask;
	uint32_t value;
	const char *name;
};

/* clang-format off */
#define FLAG(name) { name, name, #name }
#define VALUE(mask, name) { mask, name, #name }
#define IS(name) { ~0U, name, #name }
#define NAMES(...) (const struct named_bits[]){ __VA_ARGS__, { 0 } }

/* A name with several bits comes before those of its parts. */
static const struct named_bits *const names_of[ARGUMENT_KIND_COUNT] = {
	[ARGUMENT_ACCESS] = NAMES(
		IS(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK)),
	[ARGUMENT_AT_FLAGS] = NAMES(
		FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_EACCESS), FLAG(AT_SYMLINK_FOLLOW),
		FLAG(AT_NO_AUTOMOUNT), FLAG(AT_EMPTY_PATH)),
	[ARGUMENT_CLOCK] = NAMES(
		IS(CLOCK_REALTIME), IS(CLOCK_MONOTONIC), IS(CLOCK_BOOTTIME)),
	[ARGUMENT_CLONE_FLAGS] = NAMES(
		FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND),
		FLAG(CLONE_PIDFD), FLAG(CLONE_VFORK), FLAG(CLONE_PARENT), FLAG(CLONE_THREAD),
		FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM), FLAG(CLONE_SETTLS),
		FLAG(CLONE_PARENT_SETTID), FLAG(CLONE_CHILD_CLEARTID), FLAG(CLONE_CHILD_SETTID),
		FLAG(CLONE_NEWCGROUP), FLAG(CLONE_NEWUTS), FLAG(CLONE_NEWIPC),
		FLAG(CLONE_NEWUSER), FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET),
		VALUE(CSIGNAL, SIGCHLD)),
	[ARGUMENT_EPOLL_OP] = NAMES(
		IS(EPOLL_CTL_ADD), IS(EPOLL_CTL_DEL), IS(EPOLL_CTL_MOD)),
	[ARGUMENT_FAMILY] = NAMES(
		IS(AF_UNIX), IS(AF_INET), IS(AF_INET6), IS(AF_NETLINK), IS(AF_PACKET),
		IS(AF_VSOCK)),
	[ARGUMENT_FCNTL] = NAMES(
		IS(F_DUPFD), IS(F_GETFD), IS(F_SETFD), IS(F_GETFL), IS(F_SETFL), IS(F_GETLK),
		IS(F_SETLK), IS(F_SETLKW), IS(F_OFD_GETLK), IS(F_OFD_SETLK), IS(F_OFD_SETLKW),
		IS(F_DUPFD_CLOEXEC), IS(F_SETPIPE_SZ), IS(F_GETPIPE_SZ), IS(F_ADD_SEALS)),
	[ARGUMENT_FD_FLAGS] = NAMES(
		FLAG(O_NONBLOCK), FLAG(O_CLOEXEC)),
	[ARGUMENT_FLOCK] = NAMES(
		FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_UN), FLAG(LOCK_NB)),
	[ARGUMENT_FUTEX_OP] = NAMES(
		VALUE(0x7f, FUTEX_WAIT), VALUE(0x7f, FUTEX_WAKE), VALUE(0x7f, FUTEX_CMP_REQUEUE),
		VALUE(0x7f, FUTEX_WAKE_OP), VALUE(0x7f, FUTEX_LOCK_PI),
		VALUE(0x7f, FUTEX_UNLOCK_PI), VALUE(0x7f, FUTEX_WAIT_BITSET),
		VALUE(0x7f, FUTEX_WAKE_BITSET), FLAG(FUTEX_PRIVATE_FLAG),
		FLAG(FUTEX_CLOCK_REALTIME)),
	[ARGUMENT_MAP_FLAGS] = NAMES(
		FLAG(MAP_SHARED), FLAG(MAP_PRIVATE), FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS),
		FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE), FLAG(MAP_LOCKED), FLAG(MAP_NORESERVE),
		FLAG(MAP_POPULATE), FLAG(MAP_STACK), FLAG(MAP_HUGETLB),
		FLAG(MAP_FIXED_NOREPLACE)),
	[ARGUMENT_MSG_FLAGS] = NAMES(
		FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_TRUNC), FLAG(MSG_DONTWAIT),
		FLAG(MSG_WAITALL), FLAG(MSG_ERRQUEUE), FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE),
		FLAG(MSG_FASTOPEN), FLAG(MSG_CMSG_CLOEXEC)),
	[ARGUMENT_OPEN_FLAGS] = NAMES(
		VALUE(O_ACCMODE, O_RDONLY), VALUE(O_ACCMODE, O_WRONLY), VALUE(O_ACCMODE, O_RDWR),
		FLAG(O_CREAT), FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND),
		FLAG(O_NONBLOCK), FLAG(O_SYNC), FLAG(O_DSYNC), FLAG(O_DIRECT), FLAG(O_TMPFILE),
		FLAG(O_DIRECTORY), FLAG(O_NOFOLLOW), FLAG(O_NOATIME), FLAG(O_CLOEXEC),
		FLAG(O_PATH)),
	[ARGUMENT_PROT] = NAMES(
		IS(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC)),
	[ARGUMENT_RENAME_FLAGS] = NAMES(
		FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE)),
	[ARGUMENT_SHUTDOWN] = NAMES(
		IS(SHUT_RD), IS(SHUT_WR), IS(SHUT_RDWR)),
	[ARGUMENT_SOCKET_FLAGS] = NAMES(
		FLAG(SOCK_NONBLOCK), FLAG(SOCK_CLOEXEC)),
	[ARGUMENT_SOCKET_TYPE] = NAMES(
		VALUE(0xf, SOCK_STREAM), VALUE(0xf, SOCK_DGRAM), VALUE(0xf, SOCK_RAW),
		VALUE(0xf, SOCK_SEQPACKET), FLAG(SOCK_NONBLOCK), FLAG(SOCK_CLOEXEC)),
	[ARGUMENT_UNLINK_FLAGS] = NAMES(
		FLAG(AT_REMOVEDIR)),
	[ARGUMENT_WAIT_FLAGS] = NAMES(
		FLAG(WNOHANG), FLAG(WUNTRACED), FLAG(WCONTINUED), FLAG(__WALL)),
	[ARGUMENT_WHENCE] = NAMES(
		IS(SEEK_SET), IS(SEEK_CUR), IS(SEEK_END), IS(SEEK_DATA), IS(SEEK_HOLE)),
};
/* clang-format on */

static void append_names(GString *out, const struct named_bits *names, uint32_t value)
{
	size_t start = out->len;

	for (uint32_t named = 0; names->name; names++) {
		if (names->mask & named || (value & names->mask) != names->value)
			continue;
		g_string_append_printf(out, "%s%s", named ? "|" : "", names->name);
		named |= names->mask;
		value &= ~names->mask;
	}
	if (value || out->len == start)
		g_string_append_printf(out, "%s%#x", out->len > start ? "|" : "", value);
}

static void append_number(GString *out, enum argument_kind kind, uint64_t value)
{
	if (names_of[kind])
		append_names(out, names_of[kind], value);
	else if (kind == ARGUMENT_DIRFD && (int32_t)value == AT_FDCWD)
		g_string_append(out, "AT_FDCWD");
	else if (kind == ARGUMENT_INT || kind == ARGUMENT_FD || kind == ARGUMENT_DIRFD)
		dump_append_signed(out, "", (int32_t)value);
	else if (kind == ARGUMENT_LONG)
		dump_append_signed(out, "", (int64_t)value);
	else if (kind == ARGUMENT_MODE || kind == ARGUMENT_CREATE_MODE)
		g_string_append_printf(out, "%#o", (uint16_t)value);
	else if (kind == ARGUMENT_SIGNAL && (int32_t)value)
		g_string_append(out, signal_name((int32_t)value).text);
	else
		g_string_append_printf(out, "%#" PRIx64, value);
}

static void append_copy(const struct dump_line *line, enum argument_kind kind, const char *text)
{
	const char *marks = kind == ARGUMENT_PATH ? "\"\"" : kind == ARGUMENT_ARGV ? "[]" : "{}";

	g_string_append_c(line->out, marks[0]);
	dump_append_text(line, "", text);
	g_string_append_c(line->out, marks[1]);
}

bool dump_knows_arguments(const char *name)
{
	return syscall_signature_of(name);
}

void dump_append_known_arguments(const struct dump_line *line, const struct open_call *open,
				 const struct syscall_arguments *whole)
{
	const uint8_t *kinds = syscall_signature_of(open->name)->arguments;
	struct syscall_traits traits = syscall_traits_of(open->name);
	uint32_t count = whole ? whole->count : G_N_ELEMENTS(open->call->args), copies = 0;
	uint64_t previous = 0;

	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS && kinds[i]; i++) {
		if (kinds[i] == ARGUMENT_CREATE_MODE && !(previous & O_CREAT) &&
		    (previous & O_TMPFILE) != O_TMPFILE)
			break;
		g_string_append(line->out, i ? ", " : "");
		if (i >= count) {
			g_string_append(line->out, "...");
			break;
		}

		uint64_t value = whole ? whole->values[i] : (uint32_t)open->call->args[i];
		const char *copy = !whole || !argument_is_copied(kinds[i]) ? NULL
				   : copies++				   ? whole->second
									   : whole->first;

		if (copy)
			append_copy(line, kinds[i], copy);
		else
			append_number(line->out, kinds[i],
				      !whole && kinds[i] == ARGUMENT_LONG ? (uint64_t)(int32_t)value
									  : value);
		if (open->path &&
		    (int)i == (traits.in_arg != SYSCALL_NO_FD ? traits.in_arg : traits.out_arg)) {
			dump_append_text(line, "<", open->path);
			g_string_append_c(line->out, '>');
		}
		previous = value;
	}
}
