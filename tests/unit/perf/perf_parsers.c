/* SPDX-License-Identifier: MIT */
/* What the perf sources make of the kernel's states, formats and /proc files. */
#include <sched.h>

#include "ingest/perf/perf_probes.h"
#include "ingest/perf/pmu_events.h"
#include "ingest/perf/procfs.h"
#include "ingest/perf/tracepoint_payload.h"

static void test_states(void)
{
	static const struct {
		bool old;
		uint64_t state;
		enum task_state expected;
	} cases[] = {
		{ false, 0, TASK_RUNNABLE },   { false, 256, TASK_RUNNABLE },
		{ false, 1, TASK_SLEEPING },   { false, 2, TASK_BLOCKED },
		{ false, 4, TASK_STOPPED },    { false, 8, TASK_STOPPED },
		{ true, 260, TASK_STOPPED },   { false, 16, TASK_DEAD },
		{ false, 32, TASK_DEAD },      { false, 64, TASK_SLEEPING },
		{ false, 128, TASK_SLEEPING }, { true, 1024, TASK_RUNNABLE },
		{ true, 2048, TASK_RUNNABLE }, { true, 4096, TASK_RUNNABLE },
		{ true, 64, TASK_DEAD },       { true, 130, TASK_BLOCKED },
		{ true, 258, TASK_BLOCKED },   { true, 1026, TASK_SLEEPING },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		g_assert_cmpint(perf_task_state(cases[i].old, cases[i].state), ==,
				cases[i].expected);
}

#define STAT_REST                                                                                 \
	" 77 9 9 0 -1 2097216 0 0 0 0 0 0 0 0 -21 0 1 0 5 0 0 18446744073709551615 0 0 0 0 0 0 0" \
	" 0 0 0 0 0 17 3 20 2 0 0 0\n"

static bool parse_stat(const char *text, struct task_info *info)
{
	struct proc_thread thread = { .info = *info };
	bool parsed = procfs_parse_stat(&(struct procfs){ .kernel_thread_flags = 0x200000 }, text,
					&thread);

	*info = thread.info;
	return parsed;
}

static void test_stat(void)
{
	struct task_info info = task_info_of(9);

	g_assert_true(parse_stat("9 (a) R 1 (b\n\xff) D" STAT_REST, &info));
	g_assert_cmpstr(info.comm, ==, "a) R 1 (b\n\xff");
	g_assert_cmpint(info.state, ==, TASK_BLOCKED);
	g_assert_cmpint(info.local_ppid, ==, 77);
	g_assert_cmpint(info.flags, ==, THREAD_KERNEL);
	g_assert_cmpint(info.prio, ==, 79);
	g_assert_cmpint(info.policy, ==, SCHED_RR);
	g_assert_cmpint(info.cpu, ==, 3);

	g_assert_true(parse_stat("9 (kworker/u8:1-events_unbound) I" STAT_REST, &info));
	g_assert_cmpstr(info.comm, ==, "kworker/u8:1-ev");
	g_assert_cmpint(info.state, ==, TASK_SLEEPING);

	g_assert_true(parse_stat("9 (traced) t" STAT_REST, &info));
	g_assert_cmpint(info.state, ==, TASK_STOPPED);

	g_assert_false(parse_stat("9 (gone) Z" STAT_REST, &info));
	g_assert_false(parse_stat("9 (cut) R 1 2", &info));
	g_assert_false(parse_stat("9 (cut)", &info));
	g_assert_false(parse_stat("", &info));
}

static const char format_text[] =
	"name: sample\nID: 7\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:short delta;\toffset:2;\tsize:2;\tsigned:1;\n"
	"\tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:0;\n"
	"\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n"
	"\tfield:u8 address[2];\toffset:12;\tsize:2;\tsigned:0;\n"
	"\tfield:void * where;\toffset:16;\tsize:8;\tsigned:0;\n"
	"\nprint fmt: \"\"\n";

static void test_payload(void)
{
	struct tep_handle *formats = tep_alloc();
	struct tep_event *format;
	struct field fields[FIELD_LIMIT];
	struct {
		uint16_t type;
		int16_t delta;
		char comm[4];
		uint32_t path;
		uint8_t address[4];
		uint64_t where;
		char text[8];
	} raw = { 7, -5, { 'f', 'u', 'l', 'l' }, 5 << 16 | 24, { 10, 200 }, 0xabc, "/bin" };

	g_assert_cmpint(tep_parse_format(formats, &format, format_text, strlen(format_text), "t"),
			==, 0);

	struct tracepoint_decoder self = tracepoint_decoder_of(format);

	g_assert_cmpuint(self.decoder.decode(&self.decoder, &raw, sizeof(raw), fields), ==, 8);
	g_assert_cmpstr(fields[0].name, ==, "delta");
	g_assert_cmpint(fields[0].as_signed, ==, -5);
	g_assert_cmpmem(fields[1].as_string, fields[1].length, "full", 4);
	g_assert_cmpmem(fields[2].as_string, fields[2].length, "/bin", 4);
	g_assert_cmpint(fields[3].type, ==, FIELD_ARRAY);
	g_assert_cmpuint(fields[5].as_unsigned, ==, 200);
	g_assert_cmpint(fields[6].type, ==, FIELD_END);
	g_assert_true(fields[7].hex && fields[7].as_unsigned == 0xabc);

	/* A string that claims to reach past the record, and a record that lacks its last field. */
	raw.path = 100 << 16 | 24;
	g_assert_cmpuint(self.decoder.decode(&self.decoder, &raw, 20, fields), ==, 7);
	g_assert_cmpuint(fields[2].length, ==, 0);
	tep_free(formats);
}

static void test_counter_names(void)
{
	g_autoptr(GError) error = NULL;
	struct pmu_event kind;

	g_assert_true(pmu_event_parse("cpu-cycles", &kind, NULL));
	g_assert_true(kind.type == PERF_TYPE_HARDWARE && kind.config == PERF_COUNT_HW_CPU_CYCLES);
	g_assert_true(pmu_event_parse("dTLB-store-misses", &kind, NULL));
	g_assert_cmpuint(kind.type, ==, PERF_TYPE_HW_CACHE);
	g_assert_cmpuint(kind.config, ==,
			 PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
				 PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
	g_assert_true(pmu_event_parse("r01c2", &kind, NULL));
	g_assert_true(kind.type == PERF_TYPE_RAW && kind.config == 0x1c2);
	g_assert_false(pmu_event_parse("r", &kind, &error));
	g_assert_true(error_is(error, ERROR_USAGE));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/perf/states", test_states);
	g_test_add_func("/perf/stat", test_stat);
	g_test_add_func("/perf/payload", test_payload);
	g_test_add_func("/perf/counter-names", test_counter_names);
	return g_test_run();
}
