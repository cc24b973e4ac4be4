/* SPDX-License-Identifier: MIT */
/*
 * Follows from entry to exit the syscalls that open, copy and close file descriptors, and the few
 * others whose exit cannot be understood without their arguments.
 */
#include <arpa/inet.h>

#include "ingest/trace/translator_internal.h"

#define TRACED_F_DUPFD 0
#define TRACED_F_SETFD 2
#define TRACED_F_DUPFD_CLOEXEC 1030
#define TRACED_CLOSE_RANGE_CLOEXEC 4
#define TRACED_EINPROGRESS 115

#define NO_ARG (-1)
#define PATH_LIMIT 4096

enum fd_action {
	OPEN,
	OPEN_AT,
	CREATE, /* a file with no path, such as a socket */
	CREATE_PAIR,
	CONNECT,
	DUP,
	FCNTL,
	CLOSE,
	CLOSE_RANGE,
	CLONE,
	RECEIVE, /* its flags may say that it only peeks */
	MULTIPLEX, /* its exit must name the same sub-call as its entry */
};

struct fd_effect {
	const char *syscall;
	uint8_t action;
	int8_t flags_arg;
	uint8_t kind;
	const char *label;
};

static const struct fd_effect effects[] = {
	{ "open", OPEN, 1, FILE_REGULAR, NULL },
	{ "creat", OPEN, NO_ARG, FILE_REGULAR, NULL },
	{ "openat", OPEN_AT, 2, FILE_REGULAR, NULL },
	{ "openat2", OPEN_AT, NO_ARG, FILE_REGULAR, NULL },
	{ "socket", CREATE, 1, FILE_SOCKET, "socket" },
	{ "accept", CREATE, NO_ARG, FILE_SOCKET, "socket" },
	{ "accept4", CREATE, 3, FILE_SOCKET, "socket" },
	{ "connect", CONNECT, NO_ARG, FILE_SOCKET, NULL },
	{ "socketpair", CREATE_PAIR, 1, FILE_SOCKET, "socket" },
	{ "pipe", CREATE_PAIR, NO_ARG, FILE_PIPE, "pipe" },
	{ "pipe2", CREATE_PAIR, 1, FILE_PIPE, "pipe" },
	{ "eventfd", CREATE, NO_ARG, FILE_OTHER, "anon_inode:[eventfd]" },
	{ "eventfd2", CREATE, 1, FILE_OTHER, "anon_inode:[eventfd]" },
	{ "signalfd", CREATE, NO_ARG, FILE_OTHER, "anon_inode:[signalfd]" },
	{ "signalfd4", CREATE, 3, FILE_OTHER, "anon_inode:[signalfd]" },
	{ "timerfd_create", CREATE, 1, FILE_OTHER, "anon_inode:[timerfd]" },
	{ "inotify_init", CREATE, NO_ARG, FILE_OTHER, "anon_inode:inotify" },
	{ "inotify_init1", CREATE, 0, FILE_OTHER, "anon_inode:inotify" },
	{ "memfd_create", CREATE, NO_ARG, FILE_REGULAR, "memfd" },
	{ "dup", DUP, NO_ARG, FILE_UNKNOWN, NULL },
	{ "dup2", DUP, NO_ARG, FILE_UNKNOWN, NULL },
	{ "dup3", DUP, 2, FILE_UNKNOWN, NULL },
	{ "fcntl", FCNTL, NO_ARG, FILE_UNKNOWN, NULL },
	{ "fcntl64", FCNTL, NO_ARG, FILE_UNKNOWN, NULL },
	{ "close", CLOSE, NO_ARG, FILE_UNKNOWN, NULL },
	{ "close_range", CLOSE_RANGE, NO_ARG, FILE_UNKNOWN, NULL },
	{ "clone", CLONE, 0, FILE_UNKNOWN, NULL },
};

/* The arguments of a thread's syscall, kept from entry to exit. The thread reuses the struct. */
struct fd_call {
	const struct fd_effect *effect; /* NULL between calls */
	uint16_t id;
	int32_t args[3];
	uint32_t flags;
	GString *path;
};

const struct fd_effect *fd_rules_effect_of(const char *syscall, struct syscall_traits traits)
{
	static const struct fd_effect receive = { .action = RECEIVE };
	static const struct fd_effect multiplex = { .action = MULTIPLEX, .flags_arg = NO_ARG };

	if (traits.flags_arg >= 0)
		return &receive;
	if (traits.flags & SYSCALL_MULTIPLEXES)
		return &multiplex;
	for (size_t i = 0; i < G_N_ELEMENTS(effects); i++)
		if (!strcmp(effects[i].syscall, syscall))
			return &effects[i];
	return NULL;
}

void fd_rules_bind(struct trace_rule *rule, const struct ctf_event_class *class)
{
	rule->fields[CALL_FLAGS] = rule_find(class, "flags|type|clone_flags");
	rule->fields[CALL_OBJECT] = rule_find(class, "filename|pathname|fildes|socket|v4addr");
	rule->fields[CALL_PORT] = rule_find(class, "dport|sport");
	rule->fields[CALL_ADDRESS] = rule_find(class, "v6addr");
}

enum file_kind fd_rules_kind_of(const char *path)
{
	static const struct {
		const char *prefix;
		enum file_kind kind;
	} kinds[] = {
		{ "socket:[", FILE_SOCKET },	  { "pipe:[", FILE_PIPE },
		{ "anon_inode:", FILE_OTHER },	  { "/dev/shm/", FILE_REGULAR },
		{ "/dev/sd", FILE_REGULAR },	  { "/dev/vd", FILE_REGULAR },
		{ "/dev/xvd", FILE_REGULAR },	  { "/dev/nvme", FILE_REGULAR },
		{ "/dev/mmcblk", FILE_REGULAR },  { "/dev/loop", FILE_REGULAR },
		{ "/dev/dm-", FILE_REGULAR },	  { "/dev/md", FILE_REGULAR },
		{ "/dev/mapper/", FILE_REGULAR }, { "/dev/disk/", FILE_REGULAR },
		{ "/dev/", FILE_OTHER },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (g_str_has_prefix(path, kinds[i].prefix))
			return kinds[i].kind;
	return FILE_REGULAR;
}

static void change_fd(const struct trace_rule *rule, const struct trace_batch *batch,
		      enum fd_change_op op, int32_t fd, int32_t other, bool cloexec)
{
	struct fd_change change = {
		.op = op, .pid = ID_UNKNOWN, .fd = fd, .other = other, .cloexec = cloexec
	};

	fd_tracker_change(rule->translator->fds, batch->cpu, &change);
}

void fd_rules_free_call(void *data)
{
	struct fd_call *call = data;

	if (call)
		g_string_free(call->path, true);
	g_free(call);
}

static uint64_t current_key(struct translator *translator, const struct trace_batch *batch)
{
	return call_key(cpu_state_of(translator, batch)->tid, batch->cpu);
}

void fd_rules_rekey(struct translator *translator, uint64_t from, uint64_t to)
{
	struct fd_call *call = intmap_remove(&translator->calls, from);

	if (call)
		fd_rules_free_call(intmap_put(&translator->calls, to, call));
}

uint32_t fd_rules_clone_flags(struct translator *translator, const struct trace_batch *batch)
{
	const struct fd_call *call = intmap_get(&translator->calls, current_key(translator, batch));

	return call && call->effect && call->effect->action == CLONE ? call->flags : 0;
}

/* Names a socket by its peer, if the event tells who that is. */
static void read_peer(const struct trace_rule *rule, const struct ctf_record *record, GString *path)
{
	const struct ctf_ref *v4 = &rule->fields[CALL_OBJECT], *v6 = &rule->fields[CALL_ADDRESS];
	unsigned int port = rule_int(rule, record, CALL_PORT, 0);
	char text[INET6_ADDRSTRLEN];
	uint8_t bytes[16];

	if (port && ctf_element(record, v6, 7, -1) >= 0) {
		for (uint32_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = ctf_element(record, v6, i / 2, 0) >> (i % 2 ? 0 : 8);
		g_string_printf(path, "[%s]:%u", inet_ntop(AF_INET6, bytes, text, sizeof(text)),
				port);
	} else if (port && ctf_element(record, v4, 3, -1) >= 0) {
		for (uint32_t i = 0; i < 4; i++)
			bytes[i] = ctf_element(record, v4, i, 0);
		g_string_printf(path, "%s:%u", inet_ntop(AF_INET, bytes, text, sizeof(text)), port);
	}
}

void fd_rules_enter(const struct trace_rule *rule, const struct ctf_record *record,
		    struct trace_batch *batch, const struct known_syscall *syscall,
		    struct call entry)
{
	const struct fd_effect *effect = syscall->effect;
	int8_t flags_arg =
		effect->action == RECEIVE ? syscall->traits.flags_arg : effect->flags_arg;
	struct translator *translator = rule->translator;
	struct fd_call *call;
	const char *path;
	size_t length;

	/* Another thread may be given the number before close() has returned. */
	if (effect->action == CLOSE) {
		change_fd(rule, batch, FD_CHANGE_CLOSE, entry.args[0], entry.args[0], false);
		return;
	}
	call = intmap_get(&translator->calls, current_key(translator, batch));
	if (!call) {
		call = g_new(struct fd_call, 1);
		call->path = g_string_new(NULL);
		intmap_put(&translator->calls, current_key(translator, batch), call);
	}
	call->effect = effect;
	call->id = entry.id;
	memcpy(call->args, entry.args, sizeof(call->args));
	call->flags = 0;
	if (flags_arg != NO_ARG)
		call->flags = rule_int(rule, record, CALL_FLAGS,
				       ctf_element(record, &rule->fields[CALL_ARGS], flags_arg, 0));
	path = ctf_text(record, &rule->fields[CALL_OBJECT], &length);
	g_string_truncate(call->path, 0);
	if (path)
		g_string_append_len(call->path, path, (gssize)MIN(length, PATH_LIMIT));
	else if (effect->action == CONNECT)
		read_peer(rule, record, call->path);
}

static void add_open(const struct trace_rule *rule, const struct trace_batch *batch,
		     const struct fd_call *call, int64_t fd)
{
	const struct fd_effect *effect = call->effect;
	struct fd_change change = { .op = FD_CHANGE_OPEN,
				    .pid = ID_UNKNOWN,
				    .fd = (int32_t)fd,
				    .other = effect->action == OPEN_AT ? call->args[0] : -1,
				    .cloexec = call->flags & TRACED_CLOEXEC,
				    .path = call->path->len ? call->path->str : effect->label };

	if (fd < 0 || !change.path)
		return;
	change.kind = effect->kind == FILE_REGULAR ? fd_rules_kind_of(change.path) : effect->kind;
	fd_tracker_change(rule->translator->fds, batch->cpu, &change);
}

static void finish_fcntl(const struct trace_rule *rule, const struct trace_batch *batch,
			 const int32_t *args, int32_t result)
{
	if (args[1] == TRACED_F_SETFD)
		change_fd(rule, batch, FD_CHANGE_CLOEXEC, args[0], -1, args[2] & 1);
	else if (args[1] == TRACED_F_DUPFD || args[1] == TRACED_F_DUPFD_CLOEXEC)
		change_fd(rule, batch, FD_CHANGE_DUP, result, args[0], args[1] != TRACED_F_DUPFD);
}

static void finish(const struct trace_rule *rule, const struct ctf_record *record,
		   struct trace_batch *batch, struct fd_call *call, int32_t result)
{
	const int32_t *args = call->args;

	switch (call->effect->action) {
	case OPEN:
	case OPEN_AT:
	case CREATE:
		read_peer(rule, record, call->path);
		add_open(rule, batch, call, result);
		break;
	case CREATE_PAIR:
		for (uint32_t i = 0; i < 2; i++)
			add_open(rule, batch, call,
				 ctf_element(record, &rule->fields[CALL_OBJECT], i, -1));
		break;
	case CONNECT:
		add_open(rule, batch, call, args[0]);
		break;
	case DUP:
		if (result != args[0])
			change_fd(rule, batch, FD_CHANGE_DUP, result, args[0],
				  call->flags & TRACED_CLOEXEC);
		break;
	case FCNTL:
		finish_fcntl(rule, batch, args, result);
		break;
	case CLOSE_RANGE:
		if (!(args[2] & TRACED_CLOSE_RANGE_CLOEXEC))
			change_fd(rule, batch, FD_CHANGE_CLOSE, args[0],
				  args[1] < 0 ? INT32_MAX : args[1], false);
		break;
	default:
		break;
	}
}

void fd_rules_exit(const struct trace_rule *rule, const struct ctf_record *record,
		   struct trace_batch *batch, struct result_event *exit)
{
	int64_t result = exit->value;
	struct translator *translator = rule->translator;
	struct fd_call *call = intmap_get(&translator->calls, current_key(translator, batch));

	if (!call || !call->effect)
		return;
	if (call->effect->action == MULTIPLEX)
		exit->id = call->id;
	if (call->effect->action == RECEIVE && call->flags & SYSCALL_PEEK_FLAGS &&
	    (exit->id == call->id || exit->id == SYSCALL_UNKNOWN))
		exit->message_bytes = 0;
	if (call->effect->action == CONNECT && result == -TRACED_EINPROGRESS)
		result = 0;
	if (result >= 0 && result <= INT32_MAX &&
	    (!rule->syscall || rule->syscall->effect == call->effect))
		finish(rule, record, batch, call, result);
	call->effect = NULL;
}
