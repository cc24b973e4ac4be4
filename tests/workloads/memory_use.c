/* SPDX-License-Identifier: MIT */
/*
 * Uses memory as the lines of its standard input say, and answers each with an empty line.
 *
 *	grow MIB         allocates that much more, and writes to it
 *	shrink           frees the latest allocation
 *	map MIB PATH     maps the start of a file
 *	sweep            reads the pages of the latest of those in turn, until the next line comes
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES_BETWEEN_POLLS 64

struct region {
	char *start;
	size_t size;
};

/* `path` is NULL for anonymous memory. */
static struct region map_region(const char *mebibytes, const char *path)
{
	size_t size = strtoul(mebibytes, NULL, 10) << 20;
	int fd = path ? open(path, O_RDONLY) : -1;
	char *start =
		path ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)
		     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	madvise(start, size, MADV_NOHUGEPAGE);
	if (!path)
		memset(start, 1, size);
	return (struct region){ start, size };
}

static void sweep(struct region region)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	size_t page_bytes = getpagesize(), at = 0;

	while (region.size && !poll(&input, 1, 0))
		for (int i = 0; i < PAGES_BETWEEN_POLLS; i++, at = (at + page_bytes) % region.size)
			(void)((volatile char *)region.start)[at];
}

int main(void)
{
	struct region latest = { 0 };
	char line[256];

	setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;
		const char *command = strsep(&rest, " \n"), *size = strsep(&rest, " \n");

		if (!strcmp(command, "grow") && size)
			latest = map_region(size, NULL);
		else if (!strcmp(command, "map") && size)
			latest = map_region(size, strsep(&rest, "\n"));
		else if (!strcmp(command, "shrink"))
			munmap(latest.start, latest.size);
		else if (!strcmp(command, "sweep"))
			sweep(latest);
		if (write(STDOUT_FILENO, "\n", 1) != 1)
			return 1;
	}
	return 0;
}
