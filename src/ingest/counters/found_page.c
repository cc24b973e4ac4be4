/* SPDX-License-Identifier: MIT */
#include "ingest/counters/found_page.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/limits.h"
#include "ingest/counters/counter_reader.h"
#include "ingest/perf/time_namespace.h"

static dev_t find_memfd_device(void)
{
	struct stat status = { 0 };
	int fd = memfd_create("probe", MFD_CLOEXEC);

	if (fd >= 0) {
		fstat(fd, &status);
		close(fd);
	}
	return status.st_dev;
}

void page_opener_init(struct page_opener *opener)
{
	opener->memfd_device = find_memfd_device();
	opener->own_clock_offset_ns = time_namespace_own().monotonic_ns;
}

void found_page_free(struct found_page *found)
{
	if (found->page)
		munmap((void *)found->page, sizeof(*found->page));
	if (found->fd >= 0)
		close(found->fd);
	g_clear_error(&found->error);
	g_free(found);
}

bool found_page_ended(const struct found_page *found)
{
	struct flock alive = { .l_type = F_RDLCK };

	return fcntl(found->fd, F_OFD_GETLK, &alive) || alive.l_type == F_UNLCK;
}

void found_page_update_comm(struct found_page *found)
{
	char path[32], comm[COMM_SIZE] = "";
	ssize_t length;
	int fd;

	g_snprintf(path, sizeof(path), "/proc/%d/comm", found->pid);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return;
	length = read(fd, comm, sizeof(comm));
	close(fd);
	/* Checked after the read: after an exec, the name would be the new program's. */
	if (length > 0 && !(found->page && found_page_ended(found))) {
		comm[length - 1] = '\0';
		memcpy(found->comm, comm, COMM_SIZE);
	}
}

/* Opens the memfd afresh: the owner's description holds the lock that tells us when it ends. */
static bool map_page(struct found_page *found, int fd, struct counter_header *header,
		     GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct stat status;
	void *memory;
	int seals;

	found->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	/* The seals come first: what is read after them is final. */
	seals = found->fd < 0 ? -1 : fcntl(found->fd, F_GET_SEALS);
	if (seals < 0 || fstat(found->fd, &status) ||
	    pread(found->fd, header, sizeof(*header), 0) < 0)
		return error_set(error, ERROR_FAILED, "cannot open their page: %s",
				 limits_strerror(errno));
	found->unsealed = !(seals & F_SEAL_SHRINK);
	if (found->unsealed)
		return error_set(error, ERROR_FAILED, "their page is not sealed");
	if (!counter_header_check(header, status.st_size, error))
		return false;
	memory = mmap(NULL, sizeof(*found->page), PROT_READ, MAP_SHARED, found->fd, 0);
	if (memory == MAP_FAILED)
		return error_set(error, ERROR_FAILED, "cannot map their page: %s",
				 limits_strerror(errno));
	madvise(memory, sizeof(*found->page), MADV_DONTDUMP);
	found->page = memory;
	found->counter_count = CLAMP(header->slot_end, 1, COUNTER_SLOTS) - 1;
	memcpy(found->comm, header->comm, COMM_SIZE - 1);
	return true;
}

struct found_page *found_page_open(const struct page_opener *opener, int fd, int32_t pid,
				   struct counter_header *header)
{
	struct found_page *found = g_new(struct found_page, 1);
	struct statx status = { 0 };
	struct time_namespace namespace;

	*found = (struct found_page){ .pid = pid, .fd = -1 };
	/* Without DONT_SYNC, a file of a user's own FUSE server could keep us waiting. */
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_UID,
	      &status);
	found->inode = status.stx_ino;
	found->uid = status.stx_uid;
	if (!S_ISREG(status.stx_mode) ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != opener->memfd_device) {
		g_set_error(&found->error, TRACETOP_ERROR, ERROR_FAILED, "their page is no memfd");
	} else if (!map_page(found, fd, header, &found->error) && found->fd >= 0) {
		close(found->fd);
		found->fd = -1;
	}
	found_page_update_comm(found);
	if (found->page && time_namespace_of(pid, &namespace))
		found->clock_offset_ns = opener->own_clock_offset_ns - namespace.monotonic_ns;
	return found;
}
