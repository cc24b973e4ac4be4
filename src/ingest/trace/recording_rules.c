/* SPDX-License-Identifier: MIT */
#include "ingest/trace/recording_rules.h"

#include "ingest/trace/fd_tracker.h"

#define UNION_AT offsetof(struct event, value)
#define UNION_BYTES (offsetof(struct event, payload) - UNION_AT)
#define PLAN_BYTES sizeof(((struct copy_plan *)0)->constant)
#define UNKNOWN_NAMES_BYTES 200

/* Format 1 stored the fd changes of a trace in this layout, which the schema no longer has. */
#define FD_CHANGE_LAYOUT 41
#define FD_FIELD(member, kind, limit)                                                   \
	EVENT_FIELD(#member, kind, struct fd_change, member, .home = FIELD_IN_INDIRECT, \
		    .number = (limit))

/* clang-format off */
static const struct event_field fd_change_fields[] = {
	FD_FIELD(op, EVENT_FIELD_INT, FD_CHANGE_CLOEXEC + 1)
	FD_FIELD(pid, EVENT_FIELD_INT, 0)
	FD_FIELD(fd, EVENT_FIELD_INT, 0)
	FD_FIELD(other, EVENT_FIELD_INT, 0)
	FD_FIELD(kind, EVENT_FIELD_INT, FILE_UNKNOWN + 1)
	FD_FIELD(cloexec, EVENT_FIELD_INT, 2)
	FD_FIELD(path, EVENT_FIELD_TEXT, 0)
};
/* clang-format on */

/* A member of the event, and the field of the record that holds it. A fixed member has none. */
struct field_binding {
	struct event_field field;
	struct ctf_ref ref;
};

static bool can_hold(const struct event_field *field, const struct ctf_type *type)
{
	switch (field->kind) {
	case EVENT_FIELD_CHARS:
	case EVENT_FIELD_COMM:
		return type->kind == CTF_ARRAY && type->text && type->length == COMM_SIZE;
	case EVENT_FIELD_TEXT:
		return type->kind == CTF_STRING;
	case EVENT_FIELD_STACK:
		return type->kind == CTF_SEQUENCE && type->members->size_bits == 64;
	default:
		return type->kind == CTF_INTEGER;
	}
}

static void bind_fields(struct recording_rule *rule, const struct event_field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct event_field *field = &fields[i];
		struct field_binding binding = { .field = *field };

		if (field->kind == EVENT_FIELD_ARG)
			binding.ref = ctf_layout_member(&rule->own_fields, 0, field->number);
		else if (field->kind != EVENT_FIELD_FIXED)
			binding.ref = ctf_layout_find(&rule->own_fields, 0, field->name);
		if (field->kind == EVENT_FIELD_FIXED ||
		    (field->home != FIELD_IN_COMPAT && binding.ref.type &&
		     can_hold(field, binding.ref.type)))
			g_array_append_val(rule->bindings, binding);
	}
}

/* A syscall's id is in its class, and not in each record. */
static void bind_syscall(struct recording_rule *rule)
{
	struct event_field id = {
		.kind = EVENT_FIELD_FIXED,
		.home = FIELD_IN_EVENT,
		.offset = rule->type == EVENT_SYSCALL_ENTER ? offsetof(struct event, call.id)
							    : offsetof(struct event, result.id),
		.size = sizeof(uint16_t),
		.number = rule->annotation->syscall,
	};

	bind_fields(rule, &id, 1);
}

static void store_int(void *member, size_t size, int64_t value)
{
	memcpy(member, (char *)&value + (G_BYTE_ORDER == G_BIG_ENDIAN ? 8 - size : 0), size);
}

static bool in_range(const struct event_field *field, uint64_t value)
{
	if (field->kind == EVENT_FIELD_CPU)
		return value < CPU_LIMIT || value == EVENT_NO_CPU;
	if (field->kind == EVENT_FIELD_SYSCALL)
		return value < SYSCALL_ID_LIMIT || value == SYSCALL_NONE ||
		       value == SYSCALL_UNKNOWN;
	return field->kind != EVENT_FIELD_INT || !field->number || value < (uint64_t)field->number;
}

/* Has the byte at `from` in the record copied to `to` in the union, by a load that others share. */
static bool plan_byte(struct copy_plan *plan, uint32_t to, uint32_t from, uint8_t mask)
{
	bool high = to >= sizeof(byte_vector);
	int32_t start = (int32_t)from - (int32_t)(to % sizeof(byte_vector));

	for (int i = high ? PLAN_LOADS - 1 : 0; i < (high ? PLAN_LOADS : PLAN_LOADS - 1); i++) {
		if (plan->from[i] == start || !(plan->loads_used >> i & 1)) {
			plan->loads_used |= 1 << i;
			plan->from[i] = start;
			plan->masks[i][to % sizeof(byte_vector)] = mask;
			return true;
		}
	}
	return false;
}

/*
 * Does in_range() as one signed comparison. The bias wraps the values that mean "none" round to the
 * bottom of the range, and moves that to INT16_MIN.
 */
static bool plan_range(struct copy_plan *plan, const struct event_field *field, uint32_t to)
{
	typeof(*plan->checks) *check = &plan->checks[to / sizeof(byte_vector)];
	uint32_t lane = to % sizeof(byte_vector) / 2, none = 0, limit = field->number;
	uint32_t shift = field->size == 1 && to % 2 == (G_BYTE_ORDER == G_LITTLE_ENDIAN) ? 8 : 0;

	if (field->size > sizeof(uint16_t) || check->mask[lane])
		return false;
	if (field->kind != EVENT_FIELD_INT) {
		none = field->kind == EVENT_FIELD_CPU ? 1 : 2;
		limit = field->kind == EVENT_FIELD_CPU ? CPU_LIMIT : SYSCALL_ID_LIMIT;
	}
	check->mask[lane] = ctf_mask(8 * field->size) << shift;
	check->bias[lane] = 0x8000 + none;
	check->max[lane] = (int16_t)(INT16_MIN + (int)((limit + none - 1) << shift));
	plan->has_extras = true;
	return true;
}

static bool plan_binding(struct copy_plan *plan, const struct field_binding *binding, uint32_t from)
{
	const struct event_field *field = &binding->field;
	const struct ctf_type *type = binding->ref.type;
	uint32_t to = field->offset - UNION_AT;
	bool is_bool = field->kind == EVENT_FIELD_INT && field->size == 1 && field->number == 2;

	if (field->kind == EVENT_FIELD_COMM && plan->comm_count < PLAN_COMMS) {
		plan->has_extras = true;
		plan->comms[plan->comm_count++] =
			(typeof(*plan->comms)){ from, field->offset, MARK_NULL << field->number };
		return true;
	}
	if (to + field->size > PLAN_BYTES)
		return false;
	if (field->kind == EVENT_FIELD_FIXED) {
		store_int((char *)plan->constant + to, field->size, field->number);
		return true;
	}
	if (type->kind != CTF_INTEGER || type->size_bits != 8U * field->size ||
	    type->order != CTF_HOST_ORDER)
		return false;
	for (uint32_t i = 0; i < field->size; i++)
		if (!plan_byte(plan, to + i, from + i, is_bool ? 1 : 0xff))
			return false;
	return is_bool || in_range(field, UINT64_MAX) || plan_range(plan, field, to);
}

/* Leaves the rule without a plan unless one can set every member of the event. */
static void make_plan(struct recording_rule *rule, struct event_body body)
{
	const struct ctf_type *root = &rule->own_fields.root;
	uint32_t offsets[CTF_MEMBER_LIMIT + 1] = { 0 };
	size_t covered = PLAN_BYTES;

	for (uint32_t i = 0; i < root->member_count; i++) {
		const struct ctf_type *member = &root->members[i];

		offsets[i + 1] = offsets[i] + member->size_bits / 8;
		if (!member->fixed || member->align_bits != 8 || member->size_bits % 8 ||
		    offsets[i + 1] > UINT16_MAX)
			return;
	}
	for (guint i = 0; i < rule->bindings->len; i++) {
		const struct field_binding *binding =
			&g_array_index(rule->bindings, struct field_binding, i);

		if (!plan_binding(&rule->plan, binding, offsets[binding->ref.index]))
			return;
		if (binding->field.offset >= UNION_AT + PLAN_BYTES)
			covered += binding->field.size;
	}
	/* Names and files need event_is_valid(), which a plan does not call. */
	if (!body.indirect && covered >= body.size && rule->type != EVENT_NAME &&
	    rule->type != EVENT_FILE)
		rule->size = offsets[root->member_count];
}

/* Cuts the layout after the struct payload_head that ends an event's own fields. */
static bool find_own_fields(struct recording_rule *rule)
{
	const struct ctf_layout *const *scopes = rule->class->scopes;
	struct ctf_layout *layout = &rule->own_fields;
	struct ctf_ref size;

	*layout = *(scopes[CTF_EVENT_CONTEXT] ?: scopes[CTF_PAYLOAD]);
	if (!rule->has_payload)
		return true;
	size = ctf_layout_find(layout, 0, "payload_size");
	layout->root.member_count = size.index + 1;
	if (layout->offsets)
		layout->size = layout->offsets[size.index + 1] / 8;
	return size.integer && size.index && size.type->size_bits == 32 &&
	       size.type[-1].size_bits == 32;
}

static void skip_class(struct recording_rules *rules, struct recording_rule *rule)
{
	const char *name = rule->class->name;
	char *names = rules->unknown_names;

	rule->action = REPLAY_SKIP;
	rule->has_payload = false;
	if (names && (g_str_has_suffix(names, "...") || strstr(names, name)))
		return;
	if (names && strlen(names) > UNKNOWN_NAMES_BYTES)
		name = "...";
	rules->unknown_names = g_strconcat(names ?: "", names ? ", " : "", name, NULL);
	g_free(names);
}

static bool bind_rule(struct recording_rules *rules, struct recording_rule *rule)
{
	uint32_t id = rule->annotation->layout;
	g_autoptr(GArray) fields = NULL;
	struct event_layout layout;

	rule->size = UINT32_MAX;
	rule->type = EVENT_OTHER;
	rule->has_payload = rule->annotation->payload != PAYLOAD_NONE;
	rule->bindings = g_array_new(false, false, sizeof(struct field_binding));
	if (!rule->class || !find_own_fields(rule))
		return false;
	if (id == FD_CHANGE_LAYOUT) {
		rule->action = REPLAY_FD_CHANGE;
		rule->indirect_size = sizeof(struct fd_change);
		rules->has_fd_changes = true;
		bind_fields(rule, fd_change_fields, G_N_ELEMENTS(fd_change_fields));
		return true;
	}
	if (!event_layout_get(id, &layout)) {
		skip_class(rules, rule);
		return true;
	}

	struct event_body body = event_body_of(layout.type);

	rule->type = layout.type;
	rule->action = event_is(layout.type, EVENT_CLASS_CAPTURE) ? REPLAY_INSPECT : REPLAY_PASS;
	rule->indirect_size = body.indirect ? body.size : 0;
	fields = event_layout_fields(id);
	bind_fields(rule, (struct event_field *)fields->data, fields->len);
	if (event_is(layout.type, EVENT_CLASS_SYSCALL))
		bind_syscall(rule);
	make_plan(rule, body);
	return true;
}

static bool bind_rules(struct recording_rules *rules, const char *metadata, GError **error)
{
	const struct ctf_stream_class *stream;
	uint32_t count;

	rules->annotations = event_classes_parse(metadata, error);
	if (!rules->annotations)
		return false;
	if (!ctf_trace_parse(rules->trace, metadata, strlen(metadata), error)) {
		g_prefix_error(error, "its metadata is damaged: ");
		return false;
	}
	stream = intmap_get(&rules->trace->streams, 0);
	count = event_classes_count(rules->annotations);
	rules->by_id = g_new0(struct recording_rule, count);
	while (rules->count < count) {
		uint32_t id = rules->count++;
		struct recording_rule *rule = &rules->by_id[id];

		rule->annotation = event_classes_by_id(rules->annotations)[id];
		rule->class = stream ? ctf_stream_event(stream, id) : NULL;
		if (bind_rule(rules, rule)) {
			rule->is_special = rule->has_payload || rule->action != REPLAY_PASS;
			continue;
		}
		if (rule->class || id + 1 < count)
			return error_set(error, ERROR_FAILED, "its metadata is damaged at class %u",
					 id);
		/* The metadata was cut short in its last class, so that one's events are damage. */
		g_array_unref(rule->bindings);
		rules->count = count = id;
	}
	return true;
}

struct recording_rules *recording_rules_new(const char *metadata, GError **error)
{
	struct recording_rules *rules = g_new0(struct recording_rules, 1);

	rules->trace = ctf_trace_new();
	if (!bind_rules(rules, metadata, error))
		g_clear_pointer(&rules, recording_rules_free);
	return rules;
}

void recording_rules_free(struct recording_rules *rules)
{
	for (uint32_t id = 0; id < rules->count; id++)
		g_array_unref(rules->by_id[id].bindings);
	g_free(rules->by_id);
	g_free(rules->unknown_names);
	event_classes_free(rules->annotations);
	ctf_trace_free(rules->trace);
	g_free(rules);
}

uint32_t recording_rules_capabilities(const struct recording_rules *rules)
{
	static const uint32_t shown_by[EVENT_TYPE_COUNT] = {
		[EVENT_SWITCH] = CAPABILITY_SCHED,	 [EVENT_WAKE] = CAPABILITY_WAKEUPS,
		[EVENT_MIGRATE] = CAPABILITY_MIGRATIONS, [EVENT_SYSCALL_EXIT] = CAPABILITY_SYSCALLS,
		[EVENT_IRQ_EXIT] = CAPABILITY_IRQS,	 [EVENT_BLOCK_COMPLETE] = CAPABILITY_BLOCK,
	};
	uint32_t capabilities = 0;

	for (uint32_t id = 0; id < rules->count; id++)
		capabilities |= shown_by[rules->by_id[id].type];
	return capabilities;
}

const char *recording_rule_syscall(const struct recording_rule *rule)
{
	struct event_layout layout;

	if (!event_is(rule->type, EVENT_CLASS_SYSCALL) ||
	    rule->annotation->syscall >= SYSCALL_ID_LIMIT ||
	    !event_layout_get(rule->annotation->layout, &layout) ||
	    !g_str_has_prefix(rule->class->name, layout.name))
		return NULL;
	return rule->class->name + strlen(layout.name);
}

static bool decode_field(const struct field_binding *binding, const struct ctf_record *record,
			 uint8_t marks, char *member, struct event_buffer *buffer)
{
	const struct event_field *field = &binding->field;
	const void *pointer;
	int64_t value;
	size_t size;

	switch (field->kind) {
	case EVENT_FIELD_CHARS:
		memcpy(member, ctf_bytes(record, &binding->ref, &size), COMM_SIZE - 1);
		return true;
	case EVENT_FIELD_COMM:
	case EVENT_FIELD_TEXT:
		pointer = marks & MARK_NULL << field->number
				  ? NULL
				  : ctf_bytes(record, &binding->ref, &size);
		memcpy(member, &pointer, sizeof(pointer));
		return true;
	case EVENT_FIELD_STACK:
		pointer = ctf_bytes(record, &binding->ref, &size);
		pointer = event_buffer_copy(buffer, pointer, size); /* to align it */
		memcpy(member, &pointer, sizeof(pointer));
		store_int(member + sizeof(pointer), sizeof(uint32_t),
			  (int64_t)(size / sizeof(uint64_t)));
		return size <= STACK_LIMIT * sizeof(uint64_t);
	default:
		value = ctf_int(record, &binding->ref, field->number);
		store_int(member, field->size, value);
		return in_range(field, value);
	}
}

const uint8_t *recording_rule_decode(struct recording_rules *rules,
				     const struct recording_rule *rule, const uint8_t *at,
				     const uint8_t *end, uint8_t marks, struct event *event,
				     struct event_buffer *buffer)
{
	struct ctf_cursor cursor = { .data = at, .end = end - at };
	struct ctf_record *record = &rules->record;
	const struct ctf_layout *const *scopes = rule->class->scopes;
	char *indirect = NULL;

	if (at > end)
		return NULL;
	if (rule->action == REPLAY_SKIP) {
		for (int scope = CTF_EVENT_CONTEXT; scope < CTF_SCOPE_COUNT; scope++)
			if (scopes[scope] && ctf_read_scope(scopes[scope], &cursor, record->views,
							    record->scratch[0]) != CTF_OK)
				return NULL;
		return at + cursor.at;
	}
	if (ctf_read_scope(&rule->own_fields, &cursor, record->views, record->scratch[0]) != CTF_OK)
		return NULL;
	memset((char *)event + UNION_AT, 0, UNION_BYTES);
	if (rule->indirect_size)
		event->indirect = indirect = memset(event_buffer_alloc(buffer, rule->indirect_size),
						    0, rule->indirect_size);
	for (guint i = 0; i < rule->bindings->len; i++) {
		const struct field_binding *binding =
			&g_array_index(rule->bindings, struct field_binding, i);
		char *home = indirect && binding->field.home == FIELD_IN_INDIRECT ? indirect
										  : (char *)event;

		if (!decode_field(binding, record, marks, home + binding->field.offset, buffer))
			return NULL;
	}
	return event_is_valid(event) ? at + cursor.at : NULL;
}
