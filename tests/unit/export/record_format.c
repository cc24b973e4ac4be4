/* SPDX-License-Identifier: MIT */
/* Every event comes back from a recording as it went in. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "event/event_layout.h"
#include "session.h"

#define CPUS 5
#define LONG_TEXT 70000

static const char comms[][COMM_SIZE] = { "", "a", "fifteen-letters", "\xff\x1b\"", "ab\0junk" };
static const char *const texts[] = { "",    "read",	 "openat",    "splice",
				     "a:b", "/x\n\"y\\", "*/ event {" };

struct dice {
	GRand *rand;
	GPtrArray *kept;
	char *long_text;
};

static uint32_t roll(struct dice *dice, uint32_t sides)
{
	return g_rand_int(dice->rand) % sides;
}

static void *keep(struct dice *dice, size_t size)
{
	uint8_t *bytes = g_malloc(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = roll(dice, 256);
	g_ptr_array_add(dice->kept, bytes);
	return bytes;
}

static const char *some_comm(struct dice *dice)
{
	return roll(dice, 4) ? comms[roll(dice, G_N_ELEMENTS(comms))] : NULL;
}

static const char *some_text(struct dice *dice)
{
	return roll(dice, 100) ? texts[roll(dice, G_N_ELEMENTS(texts))]
			       : dice->long_text + LONG_TEXT - 9000;
}

static const char *maybe_text(struct dice *dice)
{
	return roll(dice, 4) ? some_text(dice) : NULL;
}

static uint16_t some_cpu(struct dice *dice)
{
	return roll(dice, 8) ? roll(dice, CPUS) * 3 : EVENT_NO_CPU;
}

static uint16_t some_syscall(struct dice *dice)
{
	return roll(dice, 8) ? roll(dice, 12) : SYSCALL_UNKNOWN;
}

static void add_fields(struct dice *dice, GArray *fields, bool named, int depth)
{
	static const char *const names[] = { "a", "a", "struct", "x y", "_x", "a_count", "9" };
	uint8_t type = roll(dice, FIELD_END);

	for (uint32_t left = roll(dice, 4); left; left--) {
		struct field field = { .name = named ? names[roll(dice, G_N_ELEMENTS(names))]
						     : NULL };

		if (named || !roll(dice, 8))
			type = roll(dice, FIELD_END);
		field.type = depth == 2 ? MIN(type, FIELD_STRING) : type;
		field.as_unsigned = (uint64_t)g_rand_int(dice->rand) << roll(dice, 33);
		if (field.type <= FIELD_UNSIGNED) {
			field.hex = !roll(dice, 6);
			field.enum_label = roll(dice, 6) ? NULL : some_text(dice);
		} else if (field.type == FIELD_STRING) {
			field.as_string = roll(dice, 200) ? some_text(dice) : dice->long_text;
			field.length = strlen(field.as_string) / (1 + roll(dice, 2));
		}
		g_array_append_val(fields, field);
		if (field.type >= FIELD_STRUCT) {
			add_fields(dice, fields, field.type == FIELD_STRUCT, depth + 1);
			g_array_append_val(fields, (struct field){ .type = FIELD_END });
		}
	}
}

static void add_payload(struct dice *dice, struct event *event)
{
	GArray *fields = g_array_new(FALSE, FALSE, sizeof(struct field));
	struct canned *canned = keep(dice, sizeof(*canned));

	add_fields(dice, fields, true, 0);
	canned->count = fields->len;
	canned->fields = (struct field *)g_array_free(fields, FALSE);
	g_ptr_array_add(dice->kept, (void *)canned->fields);
	event_give_payload(event, canned);
}

/* Gives each member of a body any value that the schema allows. */
static void fill(struct dice *dice, struct event_body body, char *data)
{
	for (const struct event_field *member = body.members; member->name; member++) {
		void *at = data + member->offset;

		memcpy(at, keep(dice, member->size), member->size);
		if (member->kind == EVENT_FIELD_CALL) {
			fill(dice, event_body(BODY_call), at);
		} else if (member->kind == EVENT_FIELD_CPU) {
			*(uint16_t *)at = some_cpu(dice);
		} else if (member->kind == EVENT_FIELD_SYSCALL) {
			*(uint16_t *)at = some_syscall(dice);
		} else if (member->kind == EVENT_FIELD_CHARS) {
			memcpy(at, comms[roll(dice, G_N_ELEMENTS(comms))], COMM_SIZE);
		} else if (member->kind == EVENT_FIELD_COMM) {
			*(const char **)at = some_comm(dice);
		} else if (member->kind == EVENT_FIELD_TEXT) {
			*(const char **)at = member->required ? some_text(dice) : maybe_text(dice);
		} else if (member->kind == EVENT_FIELD_STACK) {
			*(void **)at = keep(dice, 40 * sizeof(uint64_t));
			*(uint32_t *)((void **)at + 1) = roll(dice, 40);
		} else if (member->number && member->size == 1) {
			*(uint8_t *)at = roll(dice, member->number);
		} else if (member->number) {
			g_assert_cmpuint(member->size, ==, sizeof(uint32_t));
			*(uint32_t *)at = roll(dice, member->number);
		}
	}
}

/* Applies the rules that hold between members, and makes ids few enough to recur. */
static void constrain(struct dice *dice, struct event *e)
{
	switch (e->type) {
	case EVENT_CAPTURE:
		e->capture.wall_offset_ns &= INT32_MAX;
		break;
	case EVENT_NAME:
		e->naming.id %= PERF_COUNTER_LIMIT;
		break;
	case EVENT_LOSS_BEGIN:
	case EVENT_LOSS_END:
	case EVENT_DROPPED:
	case EVENT_CPU:
	case EVENT_LISTING:
		e->cpu = roll(dice, CPUS) * 3;
		e->value %= 2;
		break;
	case EVENT_CURRENT:
	case EVENT_THREAD:
	case EVENT_FORK:
		((struct task_info *)e->thread)->tid %= 50;
		break;
	case EVENT_SYSCALL_ENTER:
		if (!e->call.has_args)
			memset(e->call.args, 0, sizeof(e->call.args));
		if (roll(dice, 2))
			e->call.in_file = e->call.out_file = 0;
		break;
	case EVENT_SYSCALL_EXIT:
		e->result.message_bytes = roll(dice, 2) ? -1 : e->result.message_bytes;
		break;
	case EVENT_IRQ_ENTER:
	case EVENT_IRQ_EXIT:
		e->irq.unhandled &= e->type == EVENT_IRQ_EXIT && e->irq.kind == IRQ_HARD;
		break;
	case EVENT_FILE:
		e->file.handle = 1 + roll(dice, 30);
		break;
	case EVENT_COUNTER:
		((struct counter_sample *)e->counter)->id %= 20;
		break;
	default:
		break;
	}
}

static void randomize_body(struct dice *dice, struct event *event)
{
	struct event_body body = event_body_of(event->type);

	if (body.indirect)
		event->indirect = keep(dice, body.size);
	fill(dice, body, (char *)event_body_data(body, event));
	constrain(dice, event);
}

static struct session *record_random(uint32_t seed, int count, uint64_t max_bytes)
{
	struct session *session = session_new((struct recorder_config){
		.directory = "", .max_bytes = max_bytes, .blocking = true });
	struct dice dice = { g_rand_new_with_seed(seed), g_ptr_array_new_with_free_func(g_free),
			     g_strnfill(LONG_TEXT, 'x') };
	uint64_t now_ns = NS_PER_S;

	session_feed(session, (struct event){ .time_ns = now_ns, .type = EVENT_BEGIN });
	while (count--) {
		struct event event = { .type = roll(&dice, EVENT_TYPE_COUNT),
				       .flags = roll(&dice, 2),
				       .cpu = some_cpu(&dice) };

		/* Half are ties, and some are further apart than a 32-bit time can tell. */
		now_ns += roll(&dice, 500) ? roll(&dice, 2) * roll(&dice, 1000) : 5 * NS_PER_S;
		event.time_ns = now_ns;
		if (event.type == EVENT_BEGIN || event.type == EVENT_END)
			continue;
		randomize_body(&dice, &event);
		if (!roll(&dice, 10) || event.type == EVENT_APP)
			event.name = 1 + roll(&dice, 7);
		if (event.name && roll(&dice, 8))
			add_payload(&dice, &event);
		session_feed(session, event);
		if (!roll(&dice, 300))
			recorder_advance(session->recorder, now_ns);
	}
	session_feed(session, (struct event){ .time_ns = now_ns, .type = EVENT_END });
	g_assert_true(session_close(session, NULL));
	g_rand_free(dice.rand);
	g_ptr_array_unref(dice.kept);
	g_free(dice.long_text);
	return session;
}

static void test_round_trip(void)
{
	for (uint32_t seed = 1; seed <= 4; seed++) {
		/* The even ones take several segments, and fit. */
		struct session *session = record_random(seed, 30000, seed % 2 ? 0 : 8 << 20);
		g_autoptr(GPtrArray) played = play_text(session->directory, session->notices);
		g_autofree char *second =
			g_build_filename(session->directory, "kernel/channel0_0_1", NULL);

		assert_same_lines(played, session->fed);
		g_assert_cmpstr(session->notices->str, ==, "");
		g_assert_cmpint(g_file_test(second, G_FILE_TEST_EXISTS), ==, seed % 2 == 0);
		session_free(session);
	}
}

static void test_babeltrace_reads_it(const void *program)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_autofree char *printed = NULL, *complaints = NULL;
	struct session *session;
	guint lines = 0, restated = 0;
	int status;

	if (!found) {
		g_test_skip("it is not installed");
		return;
	}
	session = record_random(5, 30000, 8 << 20);
	g_assert_true(g_spawn_sync(NULL, (char *[]){ found, session->directory, NULL }, NULL, 0,
				   NULL, NULL, &printed, &complaints, &status, NULL));
	if (status)
		g_error("%s", complaints);
	for (const char *at = printed; (at = strchr(at, '{')); at++) {
		if (strncmp(at, "{ sequence = ", 13) != 0)
			continue;
		lines++;
		restated += !!(strtoul(strchr(at, ',') + strlen(", marks = "), NULL, 10) &
			       MARK_STATEDUMP);
	}
	g_assert_cmpuint(restated, >, 0);
	g_assert_cmpuint(lines - restated, ==, session->fed->len);
	session_free(session);
}

static void test_cut_short(void)
{
	static const off_t lengths[] = { 0, 30, 5000, 8192 };
	struct session *session = record_random(6, 5000, 0);
	g_autofree char *path = g_build_filename(session->directory, "kernel/channel0_3_0", NULL);

	for (size_t i = G_N_ELEMENTS(lengths); i-- > 0;) {
		g_autoptr(GPtrArray) played = NULL;

		g_assert_cmpint(truncate(path, lengths[i]), ==, 0);
		played = play_text(session->directory, g_string_truncate(session->notices, 0));
		g_assert_nonnull(strstr(session->notices->str, path));
		/* The other CPUs' events are all there. */
		g_assert_cmpuint(played->len, >, session->fed->len * 3 / 4);
		g_assert_cmpstr(played->pdata[played->len - 1], ==,
				session->fed->pdata[session->fed->len - 1]);
	}
	session_free(session);
}

static void test_newer_format(void)
{
	struct session *session = record_random(7, 10, 0);
	g_autofree char *path = g_build_filename(session->directory, "kernel/metadata", NULL);
	g_autofree char *text = NULL;
	g_autoptr(GError) error = NULL;

	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	strstr(text, "tracetop_format = ")[strlen("tracetop_format = ")] = '9';
	g_assert_true(g_file_set_contents(path, text, -1, NULL));
	g_assert_false(play(session->directory, NULL, NULL, NULL, &error));
	g_assert_nonnull(strstr(error->message, "format 9"));
	g_assert_nonnull(strstr(error->message, "newer tracetop"));
	session_free(session);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/format/round-trip", test_round_trip);
	g_test_add_data_func("/format/babeltrace2", "babeltrace2", test_babeltrace_reads_it);
	g_test_add_data_func("/format/babeltrace1", "babeltrace", test_babeltrace_reads_it);
	g_test_add_func("/format/cut-short", test_cut_short);
	g_test_add_func("/format/newer", test_newer_format);
	return g_test_run();
}
