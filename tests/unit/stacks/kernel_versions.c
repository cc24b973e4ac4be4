/* SPDX-License-Identifier: MIT */
/* The probes copy no stack on a kernel that this can hang. */
#include <glib.h>

#include "ingest/stacks/unsafe_kernels.h"

static void test_versions(void)
{
	static const struct {
		const char *release, *version;
		bool unsafe;
	} cases[] = {
		{ "5.15.0-105-generic", "#115-Ubuntu SMP", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP PREEMPT_DYNAMIC", true },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", false },
		{ "6.1.9", "#1 SMP", true },
		{ "6.1.102", "#1 SMP", false },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", true },
		{ "6.4.0", "#1 SMP", false },
		{ "6.12.9", "#1 SMP", false },
		{ "7.0.1", "#1 SMP", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (user_copies_can_deadlock(cases[i].release, cases[i].version) != cases[i].unsafe)
			g_test_fail_printf("%s", cases[i].release);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/stacks/unsafe-kernels", test_versions);
	return g_test_run();
}
