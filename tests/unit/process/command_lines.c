/* SPDX-License-Identifier: MIT */
/* How arguments become one line, and which network interface the header shows. */
#include "base/clock.h"
#include "ingest/process/command_line.h"
#include "ingest/process/machine_reader.h"
#include "views/tui/command_cell.h"

#define assert_joined(area, cut, expected)                                              \
	do {                                                                            \
		g_autofree char *line = command_line_join(area, sizeof(area) - 1, cut); \
                                                                                        \
		g_assert_cmpstr(line, ==, expected);                                    \
	} while (0)

static void test_join(void)
{
	assert_joined("ls\0-l\0\0x\0", false, "ls -l  x");
	assert_joined("nginx: worker   \0\0\0", false, "nginx: worker");
	assert_joined("cc\0-Ifo", true, "cc -Ifo...");
	assert_joined("title\0\0\0\0", true, "title");
	assert_joined("\0\0", false, NULL);
}

static void test_directory(void)
{
	g_assert_cmpstr(command_line_past_directory("/usr/bin/cc -o a/b"), ==, "cc -o a/b");
	g_assert_cmpstr(command_line_past_directory("sshd:ann@pts/0"), ==, "sshd:ann@pts/0");
	g_assert_cmpstr(command_line_past_directory("odd/ x"), ==, "odd/ x");
	g_assert_cmpstr(command_line_past_directory(""), ==, "");
}

/* Each interface has received and sent the same number of bytes. */
static char *busiest(struct machine_reader *reader, uint64_t second, int loopback, int ethernet,
		     uint64_t *rate)
{
	g_autofree char *text = g_strdup_printf("Inter-|   Receive\n face |bytes\n"
						"    lo: %d 1 0 0 0 0 0 0 %d 1 0 0 0 0 0 0\n"
						"  eth0:%d 1 0 0 0 0 0 0 %d 1 0 0 0 0 0 0\n",
						loopback, loopback, ethernet, ethernet);
	struct machine_sample sample = { 0 };

	machine_reader_take_traffic(reader, text, second * NS_PER_S, &sample);
	g_assert_cmpuint(sample.receive_rate, ==, sample.send_rate);
	*rate = sample.send_rate;
	return (char *)sample.interface;
}

static void test_traffic(void)
{
	static const struct {
		int loopback;
		int ethernet;
		const char *interface;
		uint64_t rate;
	} steps[] = {
		{ 500, 9000, NULL, 0 },
		{ 2000500, 9100, "lo", 1000000 },
		{ 90000500, 409100, "eth0", 200000 },
		{ 90000500, 7, "eth0", 0 },
	};
	struct machine_reader reader = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		uint64_t rate;
		g_autofree char *name =
			busiest(&reader, 2 * (i + 1), steps[i].loopback, steps[i].ethernet, &rate);

		g_assert_cmpstr(name, ==, steps[i].interface);
		g_assert_cmpuint(rate, ==, steps[i].rate);
	}
	machine_reader_clear(&reader);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/process/join", test_join);
	g_test_add_func("/process/directory", test_directory);
	g_test_add_func("/process/traffic", test_traffic);
	return g_test_run();
}
