/* SPDX-License-Identifier: MIT */
#include "ingest/ust/guarded_mmap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The signal handler's minimum. */
static __thread struct guarded_mmap *volatile entered;
static struct sigaction displaced;

static void on_bus_error(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	struct guarded_mmap *mapping = entered;
	int saved_errno = errno;

	if (mapping && info->si_code > 0 &&
	    (uintptr_t)info->si_addr - (uintptr_t)mapping->memory < mapping->size &&
	    mmap(mapping->memory, mapping->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) != MAP_FAILED) {
		mapping->truncated = true;
	} else {
		sigaction(number, &displaced, NULL);
		(void)raise(number);
	}
	errno = saved_errno;
}

void guarded_mmap_install_handler(void)
{
	const struct sigaction ours = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	struct sigaction present;

	if (!sigaction(SIGBUS, &ours, &present) && present.sa_sigaction != on_bus_error)
		displaced = present;
}

static bool map_file(struct guarded_mmap *mapping, int fd, size_t size_limit, GError **error)
{
	struct stat status;
	void *memory;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return error_set(error, ERROR_FAILED, "it is empty, or no file");
	if ((uint64_t)status.st_size > size_limit)
		return error_set(error, ERROR_FAILED, "it is larger than was asked for");
	memory = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return error_set(error, ERROR_FAILED, "cannot map it: %s", g_strerror(errno));
	madvise(memory, status.st_size, MADV_DONTDUMP);
	*mapping = (struct guarded_mmap){ memory, status.st_size, false };
	return true;
}

bool guarded_mmap_open(struct guarded_mmap *mapping, const char *path, size_t size_limit,
		       GError **error)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	bool mapped;

	if (fd < 0)
		return error_set(error, ERROR_FAILED, "cannot open it: %s", g_strerror(errno));
	mapped = map_file(mapping, fd, size_limit, error);
	close(fd);
	return mapped;
}

void guarded_mmap_close(struct guarded_mmap *mapping)
{
	if (mapping->memory)
		munmap(mapping->memory, mapping->size);
	mapping->memory = NULL;
}

void guarded_mmap_enter(struct guarded_mmap *mapping)
{
	entered = mapping;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

bool guarded_mmap_leave(struct guarded_mmap *mapping, GError **error)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	entered = NULL;
	if (!mapping->truncated)
		return true;
	g_clear_error(error);
	return error_set(error, ERROR_FAILED, "it was truncated");
}
