/* SPDX-License-Identifier: MIT */
/* Syscalls, under the names that each version of LTTng and perf has given their events. */
#include <seccomp.h>

#include "ingest/trace/translator_internal.h"

/* What the name of a class says. */
struct call_class {
	const char *syscall; /* NULL if its events give a number instead, or nothing */
	bool exits;
	bool compat;
};

static bool classify(const char *name, struct call_class *call)
{
	static const struct {
		const char *prefix;
		bool exits;
	} forms[] = {
		{ "syscall_entry_", false },
		{ "syscall_exit_", true },
		{ "sys_", false },
		{ "exit_syscall", true },
		{ "syscalls:sys_enter_", false },
		{ "syscalls:sys_exit_", true },
		{ "raw_syscalls:sys_enter", false },
		{ "raw_syscalls:sys_exit", true },
	};

	call->compat = g_str_has_prefix(name, "compat_");
	if (call->compat)
		name += strlen("compat_");
	/* Old versions have these beside the events for each syscall. */
	if (!strcmp(name, "sys_enter"))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if (g_str_has_prefix(name, forms[i].prefix)) {
			name += strlen(forms[i].prefix);
			call->syscall = *name && strcmp(name, "unknown") != 0 ? name : NULL;
			call->exits = forms[i].exits;
			return true;
		}
	}
	return false;
}

void syscalls_scan_class(struct trace_info *info, const struct ctf_event_class *class)
{
	struct call_class call;

	if (classify(class->name, &call)) {
		info->has_syscall_entries |= !call.exits;
		info->has_syscall_exits |= call.exits;
	}
}

static const struct known_syscall *by_name(struct translator *translator, const char *name,
					   struct trace_batch *batch)
{
	struct known_syscall *syscall = g_hash_table_lookup(translator->syscalls, name);
	guint count = g_hash_table_size(translator->syscalls);

	if (syscall)
		return syscall;
	if (count >= SYSCALL_ID_LIMIT - 1 && strcmp(name, "other") != 0)
		return by_name(translator, "other", batch);
	syscall = g_new(struct known_syscall, 1);
	syscall->id = count;
	syscall->traits = syscall_traits_of(name);
	syscall->effect = fd_rules_effect_of(name, syscall->traits);
	g_hash_table_insert(translator->syscalls, g_strdup(name), syscall);
	batch_add_name(batch, NAME_SYSCALL, syscall->id, name, strlen(name));
	return syscall;
}

static const struct known_syscall *by_number(const struct trace_rule *rule, int32_t number,
					     struct trace_batch *batch)
{
	struct intmap *numbers = &rule->translator->syscalls_by_number;
	uint64_t key = (uint64_t)rule->variant << 32 | (uint32_t)number;
	const struct known_syscall *syscall = intmap_get(numbers, key);
	uint32_t arch = rule->variant ? rule->info->compat_arch : rule->info->arch;
	g_autofree char *name = NULL;

	if (G_LIKELY(syscall))
		return syscall;
	name = arch ? syscall_name(arch, number) : g_strdup_printf("syscall_%d", number);
	syscall = by_name(rule->translator, name, batch);
	if (numbers->count < SYSCALL_ID_LIMIT)
		intmap_put(numbers, key, (void *)syscall);
	return syscall;
}

/* What socketcall() or ipc() was asked to do. Only 32-bit x86 and ARM's old ABI have them. */
static const struct known_syscall *sub_call_of(struct translator *translator,
					       const struct known_syscall *syscall, int32_t arg0,
					       struct trace_batch *batch)
{
	int number = syscall_sub_call(syscall->traits, arg0);
	g_autofree char *name = number < 0 ? NULL : syscall_name(SCMP_ARCH_X86, number);

	return name ? by_name(translator, name, batch) : syscall;
}

/* An entry that needs more than its own event, such as one that opens a file. */
static G_GNUC_NO_INLINE void follow_entry(const struct trace_rule *rule,
					  const struct ctf_record *record,
					  struct trace_batch *batch,
					  const struct known_syscall *syscall)
{
	struct event entry = batch->buffer->end[-1];

	if (syscall->traits.flags & SYSCALL_MULTIPLEXES) {
		/* The sub-call's EVENT_NAME must come first. */
		batch->buffer->end--;
		entry.call = (struct call){
			.id = sub_call_of(rule->translator, syscall, entry.call.args[0], batch)->id
		};
		*batch_add(batch, EVENT_SYSCALL_ENTER) = entry;
	}
	fd_rules_enter(rule, record, batch, syscall, entry.call);
}

static inline __attribute__((always_inline)) void
add_entry(const struct trace_rule *rule, const struct ctf_record *record, struct trace_batch *batch,
	  const struct known_syscall *syscall, const int32_t args[3])
{
	struct fd_tracker *fds = rule->translator->fds;
	uint32_t in_file = fd_tracker_arg_handle(fds, args, syscall->traits.in_arg, batch);
	uint32_t out_file = fd_tracker_arg_handle(fds, args, syscall->traits.out_arg, batch);

	rule_emit(rule, record, batch, EVENT_SYSCALL_ENTER)->call = (struct call){
		.id = syscall->id,
		.has_args = true,
		.args = { args[0], args[1], args[2] },
		.in_file = in_file,
		.out_file = out_file,
	};
	if (G_UNLIKELY(syscall->id == SYSCALL_ID_LIMIT - 1))
		rule->translator->unnamed_syscalls++;
	if (G_UNLIKELY(syscall->effect))
		follow_entry(rule, record, batch, syscall);
}

static void apply_named_entry(const struct trace_rule *rule, const struct ctf_record *record,
			      struct trace_batch *batch)
{
	const int32_t args[] = { rule_int(rule, record, CALL_ARG0, -1),
				 rule_int(rule, record, CALL_ARG1, -1),
				 rule_int(rule, record, CALL_ARG2, -1) };

	add_entry(rule, record, batch, rule->syscall, args);
}

static void apply_numbered_entry(const struct trace_rule *rule, const struct ctf_record *record,
				 struct trace_batch *batch)
{
	const struct known_syscall *syscall =
		by_number(rule, rule_int(rule, record, CALL_NUMBER, -1), batch);
	int32_t args[3];

	for (uint32_t i = 0; i < G_N_ELEMENTS(args); i++)
		args[i] = ctf_element(record, &rule->fields[CALL_ARGS], i, -1);
	add_entry(rule, record, batch, syscall, args);
}

static void apply_exit(const struct trace_rule *rule, const struct ctf_record *record,
		       struct trace_batch *batch)
{
	const struct known_syscall *syscall = rule->syscall;
	int64_t result = rule_int(rule, record, CALL_RESULT, 0);
	struct event *event;

	if (G_UNLIKELY(!syscall) && rule->fields[CALL_NUMBER].integer)
		syscall = by_number(rule, rule_int(rule, record, CALL_NUMBER, -1), batch);
	event = rule_emit(rule, record, batch, EVENT_SYSCALL_EXIT);
	event->result.id = syscall ? syscall->id : SYSCALL_UNKNOWN;
	event->result.value = result;
	event->result.message_bytes = -1;
	if (G_UNLIKELY(!syscall || syscall->effect))
		fd_rules_exit(rule, record, batch, &event->result);
}

static bool is_argument(const char *name)
{
	return !g_str_has_prefix(name, "perf_") && !g_str_has_prefix(name, "common_") &&
	       !g_str_has_suffix(name, "_syscall_nr");
}

/* The arguments that matter come before any that LTTng leaves out of an entry. */
static void find_arguments(struct trace_rule *rule, const struct ctf_event_class *class)
{
	const struct ctf_layout *payload = class->scopes[CTF_PAYLOAD];
	int field = CALL_ARG0;

	for (uint32_t i = 0; i < payload->root.member_count && field <= CALL_ARG2; i++) {
		const char *name = payload->root.members[i].name;

		if (is_argument(name) && !(rule->info->perf && !strcmp(name, "nr")))
			rule->fields[field++] = ctf_layout_member(payload, CTF_PAYLOAD, i);
	}
}

void syscalls_bind(struct trace_rule *rule, const struct ctf_event_class *class,
		   struct trace_batch *batch)
{
	struct call_class call;

	if (!(rule->translator->capabilities & CAPABILITY_SYSCALLS) ||
	    !classify(class->name, &call))
		return;
	/* perf can record both kinds of event for one call. */
	if (g_str_has_prefix(class->name, "syscalls:") && trace_has_class(rule->info, "sys_enter"))
		return;
	rule->type = call.exits ? EVENT_SYSCALL_EXIT : EVENT_SYSCALL_ENTER;
	rule->variant = call.compat;
	rule->apply = call.exits     ? apply_exit
		      : call.syscall ? apply_named_entry
				     : apply_numbered_entry;
	rule->fields[CALL_RESULT] = rule_find(class, "ret");
	if (call.exits && !rule->fields[CALL_RESULT].integer)
		source_notice(rule->translator->host, "ret",
			      "the trace's %s has no field ret, so its errors and bytes are missed",
			      class->name);
	/* perf's named events have the result as unsigned. */
	rule->fields[CALL_RESULT].is_signed = true;
	if (!call.syscall) {
		rule->fields[CALL_NUMBER] = rule_find(class, "id");
		rule->fields[CALL_ARGS] = rule_find(class, "args");
		return;
	}
	rule->syscall = by_name(rule->translator, call.syscall, batch);
	find_arguments(rule, class);
	if (rule->syscall->effect)
		fd_rules_bind(rule, class);
}
