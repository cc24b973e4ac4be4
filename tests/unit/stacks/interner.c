/* SPDX-License-Identifier: MIT */
/* Every id is defined before its use, means the same until a reset, and stays within its bounds. */
#include "ingest/stacks/stack_interner.h"

/* What a consumer of the events knows. */
struct id_reader {
	struct stack_interner *interner;
	char *frames[FRAME_ID_LIMIT];
	char *stacks[CALLSTACK_ID_LIMIT];
	size_t bytes;
	unsigned int definitions;
	unsigned int resets;
};

static void forget(struct id_reader *reader)
{
	for (int i = 0; i < FRAME_ID_LIMIT; i++)
		g_clear_pointer(&reader->frames[i], g_free);
	for (int i = 0; i < CALLSTACK_ID_LIMIT; i++)
		g_clear_pointer(&reader->stacks[i], g_free);
	reader->bytes = 0;
}

static void read_stack(struct id_reader *reader, const struct callstack_event *stack)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < stack->depth; i++) {
		g_assert_nonnull(reader->frames[stack->frames[i]]);
		g_string_append_printf(text, "%s ", reader->frames[stack->frames[i]]);
	}
	g_string_append_printf(text, "%s%s", stack->truncated ? "..." : "", stack->hint ?: "");
	g_assert_cmpuint(stack->id, <, CALLSTACK_ID_LIMIT);
	g_assert_null(reader->stacks[stack->id]);
	reader->stacks[stack->id] = g_string_free(text, false);
}

static void read_frame(struct id_reader *reader, const struct frame_event *frame)
{
	g_assert_cmpuint(frame->id, <, FRAME_ID_LIMIT);
	g_assert_null(reader->frames[frame->id]);
	reader->frames[frame->id] = g_strdup_printf("%s@%s:%u%s", frame->function, frame->binary,
						    frame->line, frame->script ? "*" : "");
	reader->bytes += strlen(frame->function);
}

static const char *pass(struct id_reader *reader, struct named_stack stack)
{
	struct event_buffer events = { 0 };
	uint32_t id = stack_interner_add(reader->interner, &stack, &events, 1);

	for (const struct event *event = events.events; event < events.end; event++) {
		if (event->type == EVENT_FRAME)
			read_frame(reader, &event->frame);
		else if (event->type == EVENT_CALLSTACK)
			read_stack(reader, &event->callstack);
		else
			forget(reader);
		reader->resets += event->type == EVENT_STACKS_RESET;
		reader->definitions++;
	}
	event_buffer_clear(&events);
	return reader->stacks[id];
}

static void set_up(struct id_reader *reader, const void *data G_GNUC_UNUSED)
{
	reader->interner = stack_interner_new();
}

static void tear_down(struct id_reader *reader, const void *data G_GNUC_UNUSED)
{
	forget(reader);
	stack_interner_free(reader->interner);
}

static void test_only_equal_stacks_share_an_id(struct id_reader *reader,
					       const void *data G_GNUC_UNUSED)
{
	struct named_frame frames[] = { { "ab", "c", .line = 1 }, { "main", "app", .line = 2 } };
	struct named_stack stack = { frames, 2, .cut_short = false };

	g_assert_cmpstr(pass(reader, stack), ==, "ab@c:1 main@app:2 ");
	g_assert_cmpstr(pass(reader, stack), ==, "ab@c:1 main@app:2 ");
	g_assert_cmpuint(reader->definitions, ==, 3);
	frames[0] = (struct named_frame){ "a", "bc", .line = 1 };
	g_assert_cmpstr(pass(reader, stack), ==, "a@bc:1 main@app:2 ");
	frames[0].line = 7;
	g_assert_cmpstr(pass(reader, stack), ==, "a@bc:7 main@app:2 ");
	frames[0].kind = CODE_PYTHON;
	g_assert_cmpstr(pass(reader, stack), ==, "a@bc:7* main@app:2 ");
	stack.cut_short = true;
	g_assert_cmpstr(pass(reader, stack), ==, "a@bc:7* main@app:2 ...");
	stack.hint = "hint";
	g_assert_cmpstr(pass(reader, stack), ==, "a@bc:7* main@app:2 ...hint");
	stack.count = 0;
	g_assert_null(pass(reader, stack));
}

/* A storm of `depth` new frames for each stack, with names of `width` digits. */
static void storm(struct id_reader *reader, unsigned int depth, int width)
{
	struct named_frame frames[UNWIND_USER_FRAME_LIMIT];
	unsigned int resets = reader->resets;

	for (unsigned int round = 0; reader->resets < resets + 2; round++) {
		g_autofree char *name = g_strdup_printf("%0*u", width, round);
		g_autofree char *start = g_strconcat(name, "@app:0 ", NULL);

		g_assert_cmpuint(round, <, 3 * CALLSTACK_ID_LIMIT);
		for (unsigned int i = 0; i < depth; i++)
			frames[i] = (struct named_frame){ name, "app", .line = i };
		g_assert_true(g_str_has_prefix(
			pass(reader, (struct named_stack){ frames, .count = depth }), start));
		g_assert_cmpuint(reader->bytes, <=, INTERNED_BYTES_LIMIT + (size_t)depth * width);
	}
}

static void test_a_storm_is_bounded(struct id_reader *reader, const void *data G_GNUC_UNUSED)
{
	storm(reader, 1, 8);
	storm(reader, UNWIND_USER_FRAME_LIMIT, 8);
	storm(reader, 4, 4000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/interner/only-equal-stacks-share-an-id", struct id_reader, NULL, set_up,
		   test_only_equal_stacks_share_an_id, tear_down);
	g_test_add("/interner/a-storm-is-bounded", struct id_reader, NULL, set_up,
		   test_a_storm_is_bounded, tear_down);
	return g_test_run();
}
