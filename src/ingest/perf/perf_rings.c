/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_rings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "ingest/perf/mounts.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define CPU_LIST_SIZE 8192
#define TOTAL_BYTES_LIMIT (UINT64_C(256) << 20) /* unless the user gives a size */
#define RING_BYTES_LIMIT (UINT64_C(1) << 30)
#define RING_BYTES_MIN (UINT64_C(16) << 10)
#define CHECK_EVERY_NS (500 * NS_PER_MS)
#define TIMER_DELAY_NS (20 * NS_PER_US)
#define FORCE_WAIT_NS (2 * NS_PER_MS)
#define FILL_NS_PER_BYTE 4 /* about the fastest that a CPU writes records */

/*
 * Hundreds of CPUs need more fds than the usual soft limit. COMMAND inherits that limit, so it is
 * raised only for as long as it takes to move the fd above it.
 */
static int move_above_soft_limit(int fd)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || (rlim_t)fd < limit.rlim_cur / 2 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);

	setrlimit(RLIMIT_NOFILE, &limit);
	if (moved < 0)
		return fd;
	close(fd);
	return moved;
}

int perf_open(struct perf_event_attr *attr, int cpu, int group_fd)
{
	int fd = syscall(SYS_perf_event_open, attr, -1, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? fd : move_above_soft_limit(fd);
}

bool perf_fail(GError **error, const char *what)
{
	switch (errno) {
	case EACCES:
	case EPERM:
		return error_set(
			error, ERROR_PRIVILEGE,
			"may not open %s: use sudo, or grant CAP_PERFMON (CAP_SYS_ADMIN before Linux 5.8); a container must also allow perf_event_open",
			what);
	case ENOSYS:
		return error_set(
			error, ERROR_UNSUPPORTED,
			"this kernel has no perf events: use one built with CONFIG_PERF_EVENTS");
	case EMFILE:
		return error_set(error, ERROR_FAILED,
				 "too many open files for %s: raise 'ulimit -Hn'", what);
	default:
		return error_set(error, ERROR_UNSUPPORTED, "the kernel refuses %s: %s", what,
				 g_strerror(errno));
	}
}

struct perf_event_attr perf_sampling_attr(uint32_t type, uint64_t config, uint64_t more_sample_type)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = type,
					 .config = config,
					 .sample_period = 1,
					 .sample_type = RING_SAMPLE_TYPE | more_sample_type,
					 .sample_id_all = 1,
					 .disabled = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}

int perf_cpu_open_event(struct perf_cpu *cpu, unsigned int group, struct perf_event_attr *attr,
			int group_fd)
{
	int fd = perf_open(attr, cpu->ring.cpu, group_fd);

	if (fd < 0)
		return -1;
	g_array_append_val(cpu->groups[group], fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) ? -1 : fd;
}

/* Reading an event makes the kernel send an IPI to its CPU. */
static uint64_t read_enabled_ns(const struct perf_cpu *cpu)
{
	uint64_t values[2];

	return read(cpu->fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

void perf_cpu_interrupt(struct perf_cpu *cpu)
{
	read_enabled_ns(cpu);
}

static void force_record(struct perf_ring *ring)
{
	uint64_t head = perf_ring_head(ring), deadline_ns = clock_now_ns() + FORCE_WAIT_NS;

	if (ring->in_loss || ioctl(((struct perf_cpu *)ring)->timer_fd, PERF_EVENT_IOC_REFRESH, 1))
		return;
	while (perf_ring_head(ring) == head && clock_now_ns() < deadline_ns)
		continue;
}

static void ioctl_group(struct perf_cpu *cpu, unsigned int group, unsigned long request)
{
	for (guint i = 0; i < cpu->groups[group]->len; i++)
		ioctl(g_array_index(cpu->groups[group], int, i), request, 0);
}

static void close_fds(GArray *fds)
{
	for (guint i = 0; i < fds->len; i++)
		close(g_array_index(fds, int, i));
	g_array_set_size(fds, 0);
}

static void close_cpu(struct perf_cpu *cpu)
{
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		close_fds(cpu->groups[group]);
	if (cpu->ring.page)
		munmap(cpu->ring.page, getpagesize() + cpu->ring.size);
	if (cpu->fd >= 0)
		close(cpu->fd);
	if (cpu->timer_fd >= 0)
		close(cpu->timer_fd);
	perf_ring_set_mapping(&cpu->ring, NULL, 0);
	cpu->fd = cpu->timer_fd = -1;
	cpu->dead = false;
}

static struct perf_cpu *get_cpu(struct perf_rings *rings, uint32_t number)
{
	if (rings->cpus[number])
		return rings->cpus[number];

	struct perf_cpu *cpu = rings->cpus[number] = g_new0(struct perf_cpu, 1);

	perf_ring_init(&cpu->ring, rings->config.ops, rings->config.owner, number);
	cpu->ring.stream.rank = rings->config.first_rank + number;
	cpu->ring.force_record = force_record;
	cpu->fd = cpu->timer_fd = -1;
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		cpu->groups[group] = g_array_new(false, false, sizeof(int));
	merge_add(rings->config.merge, &cpu->ring.stream);
	return cpu;
}

/* Fails with errno set, and the fd open if it was the mapping that failed. */
static bool map_ring(struct perf_rings *rings, struct perf_cpu *cpu)
{
	struct perf_event_attr attr =
		perf_sampling_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);

	attr.disabled = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.task = attr.context_switch = rings->config.want_local_ids;
	/* The reader polls, so a wake-up would be an interrupt for nothing. */
	attr.watermark = 1;
	attr.wakeup_watermark = rings->bytes;
	cpu->fd = perf_open(&attr, cpu->ring.cpu, -1);
	if (cpu->fd < 0)
		return false;

	void *mapping = mmap(NULL, getpagesize() + rings->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			     cpu->fd, 0);

	if (mapping == MAP_FAILED)
		return false;
	perf_ring_set_mapping(&cpu->ring, mapping, rings->bytes);
	cpu->ring.last_ns = clock_now_ns();

	attr = perf_sampling_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0);
	attr.sample_period = TIMER_DELAY_NS;
	cpu->timer_fd = perf_open(&attr, cpu->ring.cpu, -1);
	if (cpu->timer_fd >= 0)
		ioctl(cpu->timer_fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd);
	return true;
}

static bool read_online(const struct perf_rings *rings, bool *online)
{
	char text[CPU_LIST_SIZE];
	ssize_t length = pread(rings->online_fd, text, sizeof(text) - 1, 0);

	text[MAX(length, 0)] = '\0';
	memset(online, 0, rings->cpu_count);
	return cpulist_parse(text, online, rings->cpu_count);
}

static uint64_t choose_bytes(const struct perf_rings *rings)
{
	uint64_t wanted = rings->config.wanted_bytes;
	uint64_t bytes = MAX(RING_BYTES_MIN, (uint64_t)getpagesize());

	if (!wanted)
		wanted = MIN(rings->config.default_bytes, TOTAL_BYTES_LIMIT / rings->cpu_count);
	while (bytes * 2 <= MIN(wanted, RING_BYTES_LIMIT))
		bytes *= 2;
	return bytes;
}

/* Without CAP_IPC_LOCK the kernel allows little locked memory, so the rings shrink to fit. */
static bool map_rings(struct perf_rings *rings, const bool *online, GError **error)
{
	for (uint32_t number = 0; number < rings->cpu_count; number++) {
		struct perf_cpu *failed = online[number] ? get_cpu(rings, number) : NULL;

		if (!failed || map_ring(rings, failed) || errno == ENODEV)
			continue;
		if (failed->fd < 0)
			return perf_fail(error, "perf events");
		if (rings->config.wanted_bytes || rings->bytes / 2 < RING_BYTES_MIN)
			return error_set(
				error, ERROR_FAILED,
				"cannot map a perf ring of %" G_GUINT64_FORMAT
				" KiB (%s): lower --buffer-size, raise 'ulimit -l' or grant CAP_IPC_LOCK",
				rings->bytes >> 10, g_strerror(errno));
		perf_rings_for_each(cpu, rings)
			close_cpu(cpu);
		rings->bytes /= 2;
		return map_rings(rings, online, error);
	}
	return true;
}

bool perf_rings_open(struct perf_rings *rings, const struct perf_rings_config *config,
		     GError **error)
{
	char text[CPU_LIST_SIZE];
	bool marks[CPU_LIMIT];

	rings->config = *config;
	rings->online_fd = open(CPU_FOLDER "online", O_RDONLY | O_CLOEXEC);
	if (read_text_at(AT_FDCWD, CPU_FOLDER "possible", text, sizeof(text)) > 0)
		rings->cpu_count = cpulist_parse(text, marks, CPU_LIMIT);
	if (!rings->cpu_count || !read_online(rings, marks)) {
		rings->cpu_count = 0;
		return error_set(error, ERROR_UNSUPPORTED,
				 "cannot list the CPUs in " CPU_FOLDER ": mount sysfs at /sys");
	}
	rings->cpus = g_new0(struct perf_cpu *, rings->cpu_count);
	rings->bytes = choose_bytes(rings);
	if (!map_rings(rings, marks, error))
		return false;
	perf_rings_for_each(cpu, rings)
		if (!config->open_events(cpu, error))
			return false;
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		perf_rings_enable(rings, group);
	rings->checked_ns = clock_now_ns();
	return true;
}

void perf_rings_close(struct perf_rings *rings)
{
	if (!rings->config.ops)
		return;
	if (rings->has_closer) {
		worker_stop(&rings->closer);
		worker_join(&rings->closer, WORKER_UNLIMITED);
	}
	for (uint32_t number = 0; number < rings->cpu_count; number++) {
		struct perf_cpu *cpu = rings->cpus[number];

		if (!cpu)
			continue;
		merge_remove(rings->config.merge, &cpu->ring.stream);
		close_cpu(cpu);
		for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
			g_array_unref(cpu->groups[group]);
		perf_ring_clear(&cpu->ring);
		g_free(cpu);
	}
	if (rings->online_fd >= 0)
		close(rings->online_fd);
	g_free(rings->cpus);
}

struct perf_cpu *perf_rings_next(const struct perf_rings *rings, uint32_t from)
{
	for (; from < rings->cpu_count; from++)
		if (rings->cpus[from] && rings->cpus[from]->fd >= 0)
			return rings->cpus[from];
	return NULL;
}

static void reopen(struct perf_rings *rings, struct perf_cpu *cpu)
{
	if (!map_ring(rings, cpu) || !rings->config.open_events(cpu, NULL)) {
		close_cpu(cpu);
		return;
	}
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		ioctl_group(cpu, group, PERF_EVENT_IOC_ENABLE);
	cpu->ring.interrupted = true;
}

/* A CPU that went offline and returned between two polls leaves events whose time has stopped. */
static bool has_died(struct perf_cpu *cpu, uint64_t elapsed_ns)
{
	uint64_t old_head = cpu->checked_head, old_enabled_ns = cpu->checked_enabled_ns;

	cpu->checked_head = perf_ring_head(&cpu->ring);
	if (cpu->checked_head != old_head)
		return false;
	cpu->checked_enabled_ns = read_enabled_ns(cpu);
	if (cpu->checked_enabled_ns - old_enabled_ns > elapsed_ns - elapsed_ns / 64 &&
	    cpu->checked_enabled_ns - old_enabled_ns < elapsed_ns + elapsed_ns / 64)
		return false;
	return read_enabled_ns(cpu) == cpu->checked_enabled_ns;
}

static bool is_drained(const struct perf_rings *rings, const struct perf_ring *ring)
{
	const struct event *pending;

	return ring->tail == perf_ring_head(ring) &&
	       !merge_pending(rings->config.merge, &ring->stream, &pending);
}

void perf_rings_follow_hotplug(struct perf_rings *rings, uint64_t now_ns)
{
	bool check = now_ns >= rings->checked_ns + CHECK_EVERY_NS;
	bool online[CPU_LIMIT];

	if (!read_online(rings, online))
		return;
	perf_rings_for_each(cpu, rings) {
		cpu->dead = cpu->dead || !online[cpu->ring.cpu] ||
			    (check && has_died(cpu, now_ns - rings->checked_ns));
		if (cpu->dead && is_drained(rings, &cpu->ring))
			close_cpu(cpu);
		else if (cpu->ring.in_loss)
			perf_cpu_interrupt(cpu);
	}
	for (uint32_t number = 0; number < rings->cpu_count; number++)
		if (online[number] && get_cpu(rings, number)->fd < 0)
			reopen(rings, rings->cpus[number]);
	if (check)
		rings->checked_ns = now_ns;
}

uint64_t perf_rings_poll_in_ns(const struct perf_rings *rings)
{
	return CLAMP(rings->bytes / 2 * FILL_NS_PER_BYTE, NS_PER_MS, 10 * NS_PER_MS);
}

void perf_rings_enable(struct perf_rings *rings, unsigned int group)
{
	perf_rings_for_each(cpu, rings)
		ioctl_group(cpu, group, PERF_EVENT_IOC_ENABLE);
}

void perf_rings_disable(struct perf_rings *rings)
{
	perf_rings_for_each(cpu, rings)
		for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
			ioctl_group(cpu, group, PERF_EVENT_IOC_DISABLE);
}

/* The last close of each tracepoint waits for an RCU grace period, tens of milliseconds. */
static void *run_closer(void *worker)
{
	for (GArray *fds; (fds = worker_take_job(worker, WORKER_UNLIMITED)); g_array_unref(fds))
		close_fds(fds);
	return NULL;
}

void perf_rings_close_group(struct perf_rings *rings, unsigned int group)
{
	if (!rings->has_closer)
		rings->has_closer = worker_start(&rings->closer, "perf-close", run_closer,
						 &rings->closer, NULL);
	perf_rings_for_each(cpu, rings)
		ioctl_group(cpu, group, PERF_EVENT_IOC_DISABLE);
	perf_rings_for_each(cpu, rings) {
		if (rings->has_closer)
			worker_send(&rings->closer, g_array_copy(cpu->groups[group]),
				    WORKER_UNLIMITED);
		else
			close_fds(cpu->groups[group]);
		g_array_set_size(cpu->groups[group], 0);
	}
}
