/* SPDX-License-Identifier: MIT */
/* The copy plans: the busiest events have one, and it agrees with the general decoder. */
#include "ingest/trace/recording_rules.h"

#define ROOM 256

static void test_plans(void)
{
	static const enum event_layout_id busy[] = {
		LAYOUT_CALL,	  LAYOUT_BARE_CALL,    LAYOUT_RESULT,
		LAYOUT_SWITCH,	  LAYOUT_WAKE,	       LAYOUT_SOFT_ENTER,
		LAYOUT_SOFT_EXIT, LAYOUT_VECTOR_ENTER, LAYOUT_VECTOR_EXIT,
	};
	/* Values on both sides of each limit. */
	static const uint8_t bytes[] = { 0, 0, 0,    0,	   0,	 0,    0,    1,	   1,	4,
					 5, 6, 0x1f, 0x20, 0x3f, 0x40, 0xfd, 0xfe, 0xff };
	struct event_classes *classes = event_classes_new();
	struct event_buffer buffer = { 0 };
	g_autoptr(GString) metadata = NULL;
	struct recording_rules *rules;
	uint8_t record[ROOM], *fields = record + sizeof(byte_vector);

	for (size_t i = 0; i < G_N_ELEMENTS(busy); i++)
		event_classes_add(classes, busy[i], i < 3 ? 7 : 0, "getpid");
	metadata = event_classes_metadata(classes, &(struct recording_env){ .run = "" });
	rules = recording_rules_new(metadata->str, NULL);
	g_assert_cmpuint(rules->count, ==, G_N_ELEMENTS(busy));
	for (const struct recording_rule *rule = rules->by_id; rule < rules->by_id + rules->count;
	     rule++) {
		int valid = 0;

		g_assert_cmpuint(rule->size, <, ROOM / 2);
		for (int round = 0; round < 5000; round++) {
			struct event planned = { .type = rule->type }, decoded = planned;
			uint8_t marks = g_test_rand_int();

			for (size_t i = 0; i < sizeof(record); i++)
				record[i] = bytes[g_test_rand_int_range(0, sizeof(bytes))];
			if (rule->type == EVENT_SYSCALL_ENTER)
				fields[3 * sizeof(int32_t)] &= 1; /* has_args */

			bool accepted = copy_plan_run(&rule->plan, fields, marks, &planned);

			g_assert_true(recording_rule_decode(rules, rule, fields,
							    fields + rule->size, marks, &decoded,
							    &buffer) ==
				      (accepted ? fields + rule->size : NULL));
			if (accepted)
				g_assert_cmpmem(&planned, sizeof(planned), &decoded,
						sizeof(decoded));
			valid += accepted;
		}
		g_assert_cmpint(valid, >, 100);
	}
	event_buffer_clear(&buffer);
	recording_rules_free(rules);
	event_classes_free(classes);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/recording/copy-plans", test_plans);
	return g_test_run();
}
