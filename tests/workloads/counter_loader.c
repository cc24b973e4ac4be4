/* SPDX-License-Identifier: MIT */
/*
 * A program with no counters of its own. For each line of input it loads the plug-in that its
 * argument names, calls it or unloads it, and then repeats the line.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void *plugin = NULL;
	char line[16];

	alarm(120);
	setlinebuf(stdout);
	while (argc == 2 && fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "load\n"))
			plugin = dlopen(argv[1], RTLD_NOW);
		if (!plugin)
			return 1;
		if (!strcmp(line, "call\n"))
			((void (*)(void))dlsym(plugin, "plugin_call"))();
		if (!strcmp(line, "unload\n"))
			dlclose(plugin);
		printf("%s", line);
	}
	return 0;
}
