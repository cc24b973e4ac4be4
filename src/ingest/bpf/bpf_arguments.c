/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_arguments.h"

#include <netdb.h>
#include <string.h>
#include <sys/un.h>

#include "base/syscall_signatures.h"
#include "base/syscalls.h"

/* A recording leaves out the busiest calls, of which each entry has three arguments anyway. */
static bool is_worth_recording(const char *name)
{
	struct syscall_traits traits = syscall_traits_of(name);

	return traits.in_arg == SYSCALL_NO_FD && traits.out_arg == SYSCALL_NO_FD &&
	       traits.reason != REASON_POLL && traits.reason != REASON_FUTEX &&
	       strcmp(name, "epoll_ctl") != 0;
}

static struct argument_class class_of_signature(const struct syscall_signature *signature,
						bool native)
{
	struct argument_class class = { 0 };

	for (int i = 0; i < (native ? SYSCALL_ARGUMENTS : 4); i++) {
		enum argument_kind kind = signature->arguments[i];

		if (!argument_is_copied(kind) || (kind == ARGUMENT_ARGV && !native))
			continue;
		*(class.first ? &class.second : &class.first) = i + 1;
		class.flags |= (kind == ARGUMENT_ADDRESS ? FIRST_IS_ADDRESS : 0) |
			       (kind == ARGUMENT_ARGV ? SECOND_IS_ARGV : 0);
	}
	return class;
}

void bpf_arguments_classify(struct probe_settings *settings, uint32_t id, const char *name,
			    const struct source_config *config)
{
	const struct syscall_signature *signature = syscall_signature_of(name);
	struct argument_class *class = &settings->argument_classes[id];
	bool native = id < SYSCALL_NUMBERS;

	/* The arguments of a call through socketcall are not in the registers. */
	if (!signature || syscall_is_sub_call((int)(id % SYSCALL_NUMBERS)))
		return;
	*class = class_of_signature(signature, native);
	if (syscall_forks(name))
		class->flags |= FORKS;
	if (!strcmp(name, "getsockopt")) {
		class->flags |= GETS_SOCKET_OPTION;
		settings->syscall_classes[id] |= CLASS_ARGUMENTS_AT_EXIT;
	}
	if (signature->arguments[0] == ARGUMENT_NONE ||
	    !(config->whole_args || (config->exact_args && is_worth_recording(name)))) {
		if (class->flags & SECOND_IS_ARGV)
			*class = (struct argument_class){ .first = class->first };
		return;
	}
	class->flags |= SENT_AT_SUCCESS;
	/* An execve that succeeds has replaced the registers and the memory by its exit. */
	settings->syscall_classes[id] |= syscall_traits_of(name).flags & SYSCALL_EXECS
						 ? CLASS_ARGUMENTS_AT_ENTRY
						 : CLASS_ARGUMENTS_AT_EXIT;
}

static char *address_text(const char *bytes, size_t length)
{
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		char bytes[SOCKET_ADDRESS_BYTES + 1];
	} address = { .bytes = { 0 } };
	const char *path = address.bytes + offsetof(struct sockaddr_un, sun_path);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	memcpy(&address, bytes, MIN(length, SOCKET_ADDRESS_BYTES));
	if (address.any.sa_family == AF_UNIX)
		return path[0] ? g_strdup(path) : g_strconcat("@", path + 1, NULL);
	if (getnameinfo(&address.any, length, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return NULL;
	return g_strdup_printf(address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static char *path_text(const char *text, int length)
{
	return length ? g_strdup_printf("%.*s%s", length - 1, text,
					length == ARGUMENT_TEXT_BYTES ? "..." : "")
		      : NULL;
}

char *bpf_arguments_first(const struct arguments_record *record)
{
	if (record->lengths[0] && record->class_flags & FIRST_IS_ADDRESS)
		return address_text(record->text, record->lengths[0]);
	return path_text(record->text, record->lengths[0]);
}

char *bpf_arguments_second(const struct arguments_record *record)
{
	const char *text = record->text + record->second_at;

	if (!record->lengths[1] || !(record->class_flags & SECOND_IS_ARGV))
		return path_text(text, record->lengths[1]);

	GString *words = g_string_new(NULL);

	for (const char *word = text; word < text + record->lengths[1]; word += strlen(word) + 1) {
		g_autoptr(GString) quoted = g_string_new(word);

		g_string_replace(quoted, "\"", "\\\"", 0);
		g_string_append_printf(words, "%s\"%s\"", word == text ? "" : ", ", quoted->str);
	}
	if (record->argv_is_cut)
		g_string_append(words, "...");
	return g_string_free(words, false);
}
