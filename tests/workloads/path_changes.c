/* SPDX-License-Identifier: MIT */
/* Writes to one open file in the current folder, while names around it change. */
#include <sys/stat.h>

#include "workloads/common.h"

static int open_deep_file(void)
{
	pin(last_cpu());
	must(mkdir("outer", 0700));
	must(mkdir("outer/inner", 0700));
	return must(open("outer/inner/kept", O_WRONLY | O_CREAT, 0600));
}

static void beside_renames(char **args)
{
	int fd = open_deep_file();

	close(must(open("a", O_WRONLY | O_CREAT, 0600)));
	for (long i = 0; i < number(args[0]); i++) {
		must(write(fd, "x", 1));
		must(i % 2 ? rename("b", "a") : rename("a", "b"));
	}
}

static void under_renamed_folders(char **args __attribute__((unused)))
{
	int fd = open_deep_file();

	must(write(fd, "x", 1));
	must(rename("outer", "other"));
	must(write(fd, "xx", 2));
	must(rename("other/inner", "inner"));
	must(write(fd, "xxx", 3));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "beside-renames", beside_renames, 1, "COUNT" },
		{ "under-renamed-folders", under_renamed_folders, 0, "" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
