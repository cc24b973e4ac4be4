/* SPDX-License-Identifier: MIT */
#include "ingest/stacks/stack_interner.h"

#define DEPTH_LIMIT (UNWIND_KERNEL_FRAME_LIMIT + UNWIND_USER_FRAME_LIMIT)

/* Each table maps the bytes that describe an entry, as a GString, to its id. */
struct stack_interner {
	GHashTable *frames;
	GHashTable *stacks;
	size_t bytes;
	GString *key;
};

static void key_free(void *key)
{
	g_string_free(key, true);
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, key_free,
				     NULL);
}

struct stack_interner *stack_interner_new(void)
{
	struct stack_interner *interner = g_new(struct stack_interner, 1);

	*interner = (struct stack_interner){ table_new(), table_new(), .key = g_string_new(NULL) };
	return interner;
}

void stack_interner_free(struct stack_interner *interner)
{
	g_hash_table_unref(interner->frames);
	g_hash_table_unref(interner->stacks);
	key_free(interner->key);
	g_free(interner);
}

static void start_key(GString *key, const void *bytes, size_t size)
{
	g_string_truncate(key, 0);
	g_string_append_len(key, bytes, (gssize)size);
}

static void add_text_to_key(GString *key, const char *text)
{
	g_string_append_c(g_string_append(key, text ?: ""), '\0');
}

/* Looks the present key up, and adds it if need be. Returns whether it was new. */
static bool intern_key(struct stack_interner *interner, GHashTable *table, uint32_t *id)
{
	const GString *key = interner->key;

	*id = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
	if (*id)
		return false;
	*id = g_hash_table_size(table) + 1;
	g_hash_table_insert(table, g_string_new_len(key->str, (gssize)key->len),
			    GUINT_TO_POINTER(*id));
	interner->bytes += key->len;
	return true;
}

static struct event *add_event(struct event_buffer *events, enum event_type type, uint64_t time_ns)
{
	return event_buffer_add(events, type, time_ns, EVENT_NO_CPU, EVENT_UNCOUNTED);
}

static uint32_t intern_frame(struct stack_interner *interner, const struct named_frame *frame,
			     struct event_buffer *events, uint64_t time_ns)
{
	uint32_t numbers[] = { frame->line,
			       frame->kind << 2 | frame->inlined << 1 | frame->unnamed };
	uint32_t id;

	start_key(interner->key, numbers, sizeof(numbers));
	add_text_to_key(interner->key, frame->function);
	add_text_to_key(interner->key, frame->binary);
	add_text_to_key(interner->key, frame->file);
	if (intern_key(interner, interner->frames, &id))
		add_event(events, EVENT_FRAME, time_ns)->frame = (struct frame_event){
			.id = id,
			.line = frame->line,
			.kernel = frame->kind == CODE_KERNEL,
			.inlined = frame->inlined,
			.script = frame->kind == CODE_JIT || frame->kind == CODE_PYTHON,
			.unnamed = frame->unnamed,
			.function = event_buffer_copy_text(events, frame->function),
			.binary = event_buffer_copy_text(events, frame->binary),
			.file = event_buffer_copy_text(events, frame->file),
		};
	return id;
}

static bool has_room(const struct stack_interner *interner, size_t depth)
{
	return g_hash_table_size(interner->frames) + depth < FRAME_ID_LIMIT &&
	       g_hash_table_size(interner->stacks) + 1 < CALLSTACK_ID_LIMIT &&
	       interner->bytes < INTERNED_BYTES_LIMIT;
}

uint32_t stack_interner_add(struct stack_interner *interner, const struct named_stack *stack,
			    struct event_buffer *events, uint64_t time_ns)
{
	size_t depth = MIN(stack->count, DEPTH_LIMIT);
	uint64_t frames[DEPTH_LIMIT];
	uint32_t id;

	if (!depth)
		return 0;
	if (!has_room(interner, depth)) {
		g_hash_table_remove_all(interner->frames);
		g_hash_table_remove_all(interner->stacks);
		interner->bytes = 0;
		add_event(events, EVENT_STACKS_RESET, time_ns);
	}
	for (size_t i = 0; i < depth; i++)
		frames[i] = intern_frame(interner, &stack->frames[i], events, time_ns);

	uint16_t shape[] = { depth, stack->cut_short };

	start_key(interner->key, shape, sizeof(shape));
	g_string_append_len(interner->key, (char *)frames, (gssize)(depth * sizeof(*frames)));
	add_text_to_key(interner->key, stack->hint);
	if (intern_key(interner, interner->stacks, &id))
		add_event(events, EVENT_CALLSTACK, time_ns)->callstack = (struct callstack_event){
			.id = id,
			.truncated = stack->cut_short,
			.hint = event_buffer_copy_text(events, stack->hint),
			.frames = event_buffer_copy(events, frames, depth * sizeof(*frames)),
			.depth = depth,
		};
	return id;
}
