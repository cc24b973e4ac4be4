/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_rings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "base/limits.h"
#include "ingest/perf/mounts.h"
#include "ingest/perf/time_namespace.h"
#include "ingest/source.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define CPU_LIST_SIZE 8192
#define TOTAL_BYTES_LIMIT (UINT64_C(256) << 20) /* unless the user gives a size */
#define RING_BYTES_LIMIT (UINT64_C(1) << 30)
#define RING_BYTES_MIN (UINT64_C(16) << 10)
#define HOTPLUG_EVERY_NS (20 * NS_PER_MS)
#define CHECK_EVERY_NS (500 * NS_PER_MS)
#define TIMER_DELAY_NS (20 * NS_PER_US)
#define FORCE_WAIT_NS (2 * NS_PER_MS)
#define FILL_NS_PER_BYTE 4 /* about the fastest that a CPU writes records */

int perf_cpu_open_event(struct perf_cpu *cpu, unsigned int group, struct perf_event_attr *attr,
			int group_fd)
{
	int fd = perf_open(attr, cpu->ring.cpu, group_fd);

	if (fd < 0)
		return -1;
	pthread_mutex_lock(&cpu->rings->groups_lock);
	g_array_append_val(cpu->groups[group], fd);
	pthread_mutex_unlock(&cpu->rings->groups_lock);
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) ? -1 : fd;
}

uint64_t perf_cpu_count_hits(const struct perf_cpu *cpu, unsigned int group)
{
	uint64_t total = 0, count;

	for (guint i = 0; i < cpu->groups[group]->len; i++)
		if (read(g_array_index(cpu->groups[group], int, i), &count, sizeof(count)) ==
		    sizeof(count))
			total += count;
	return total;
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

static void set_enabled(struct perf_cpu *cpu, unsigned int group, bool enabled)
{
	pthread_mutex_lock(&cpu->rings->groups_lock);
	for (guint i = 0; i < cpu->groups[group]->len && !(enabled && cpu->rings->stopped); i++)
		ioctl(g_array_index(cpu->groups[group], int, i),
		      enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	pthread_mutex_unlock(&cpu->rings->groups_lock);
}

/* The last close of each tracepoint waits for an RCU grace period, so no lock is held for it. */
static void close_group(struct perf_cpu *cpu, unsigned int group)
{
	gsize count;

	pthread_mutex_lock(&cpu->rings->groups_lock);
	g_autofree int *fds = g_array_steal(cpu->groups[group], &count);
	pthread_mutex_unlock(&cpu->rings->groups_lock);
	for (gsize i = 0; i < count; i++)
		close(fds[i]);
}

static void close_cpu(struct perf_cpu *cpu)
{
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		close_group(cpu, group);
	if (cpu->mapping)
		munmap(cpu->mapping, getpagesize() + cpu->rings->bytes);
	if (cpu->fd >= 0)
		close(cpu->fd);
	if (cpu->timer_fd >= 0)
		close(cpu->timer_fd);
	cpu->mapping = NULL;
	cpu->fd = cpu->timer_fd = -1;
	cpu->state = PERF_CPU_CLOSED;
}

static struct perf_cpu *get_cpu(struct perf_rings *rings, uint32_t number)
{
	if (rings->cpus[number])
		return rings->cpus[number];

	struct perf_cpu *cpu = g_new0(struct perf_cpu, 1);

	perf_ring_init(&cpu->ring, rings->config.ops, rings->config.owner, number);
	cpu->ring.stream.rank = rings->config.first_rank + number;
	cpu->ring.force_record = force_record;
	cpu->ring.clock_offset_ns = rings->clock_offset_ns;
	cpu->rings = rings;
	cpu->fd = cpu->timer_fd = -1;
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		cpu->groups[group] = g_array_new(false, false, sizeof(int));
	rings->cpus[number] = cpu;
	return cpu;
}

static void start_reading(struct perf_cpu *cpu)
{
	if (!cpu->in_merge)
		merge_add(cpu->rings->config.merge, &cpu->ring.stream);
	cpu->in_merge = true;
	perf_ring_set_mapping(&cpu->ring, cpu->mapping, cpu->rings->bytes);
	cpu->ring.last_ns = cpu->opened_ns;
	cpu->state = PERF_CPU_ACTIVE;
}

/* Fails with errno set, and the fd open if it was the mapping that failed. */
static bool map_ring(struct perf_rings *rings, struct perf_cpu *cpu)
{
	struct perf_event_attr attr =
		perf_sampling_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);

	attr.disabled = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.task = attr.context_switch = rings->config.want_local_ids;
	attr.comm = attr.comm_exec = rings->config.want_comms;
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
	cpu->mapping = mapping;
	cpu->opened_ns = clock_now_ns();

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
				rings->bytes >> 10, limits_strerror(errno));
		perf_rings_for_each(cpu, rings, PERF_CPU_CLOSED, PERF_CPU_CLOSED)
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
	pthread_mutex_init(&rings->groups_lock, NULL);
	rings->online_fd = open(CPU_FOLDER "online", O_RDONLY | O_CLOEXEC);
	if (read_text_at(AT_FDCWD, CPU_FOLDER "possible", text, sizeof(text)) > 0)
		rings->cpu_count = cpulist_parse(text, marks, CPU_LIMIT);
	if (!rings->cpu_count || !read_online(rings, marks)) {
		rings->cpu_count = 0;
		if (limits_is_cause(errno))
			return error_set(error, ERROR_FAILED, "cannot list the CPUs: %s",
					 limits_strerror(errno));
		return error_set(error, ERROR_UNSUPPORTED,
				 "cannot list the CPUs in " CPU_FOLDER ": mount sysfs at /sys");
	}
	rings->cpus = g_malloc0_n(rings->cpu_count, sizeof(*rings->cpus));
	rings->clock_offset_ns = time_namespace_own().monotonic_ns;
	rings->bytes = choose_bytes(rings);
	if (!map_rings(rings, marks, error))
		return false;
	perf_rings_for_each(cpu, rings, PERF_CPU_CLOSED, PERF_CPU_CLOSED) {
		if (!cpu->mapping)
			continue;
		start_reading(cpu);
		if (!config->open_events(cpu, error))
			return false;
	}
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		perf_rings_enable(rings, group);
	rings->checked_ns = clock_now_ns();
	return true;
}

static void free_job(void *job)
{
	g_clear_error(&((struct perf_job *)job)->error);
	g_free(job);
}

void perf_rings_close(struct perf_rings *rings)
{
	if (!rings->config.ops)
		return;
	if (rings->started) {
		worker_stop(&rings->worker);
		worker_join(&rings->worker, WORKER_UNLIMITED);
		g_queue_clear_full(&rings->worker.jobs, free_job);
		g_queue_clear_full(&rings->worker.results, free_job);
	}
	for (uint32_t number = 0; number < rings->cpu_count; number++) {
		struct perf_cpu *cpu = rings->cpus[number];

		if (!cpu)
			continue;
		if (cpu->in_merge)
			merge_remove(rings->config.merge, &cpu->ring.stream);
		close_cpu(cpu);
		for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
			g_array_unref(cpu->groups[group]);
		perf_ring_clear(&cpu->ring);
		g_free(cpu);
	}
	if (rings->online_fd >= 0)
		close(rings->online_fd);
	pthread_mutex_destroy(&rings->groups_lock);
	g_free((void *)rings->cpus);
}

struct perf_cpu *perf_rings_next(const struct perf_rings *rings, uint32_t from,
				 enum perf_cpu_state first, enum perf_cpu_state last)
{
	for (; from < rings->cpu_count; from++) {
		struct perf_cpu *cpu = rings->cpus[from];

		if (!cpu)
			continue;

		enum perf_cpu_state state = cpu->state;

		if (state >= first && state <= last)
			return cpu;
	}
	return NULL;
}

void perf_rings_enable(struct perf_rings *rings, unsigned int group)
{
	perf_rings_for_each(cpu, rings, PERF_CPU_OPENED, PERF_CPU_ACTIVE)
		set_enabled(cpu, group, true);
}

void perf_rings_close_group(struct perf_rings *rings, unsigned int group)
{
	perf_rings_for_each(cpu, rings, PERF_CPU_OPENED, PERF_CPU_DRAINED)
		set_enabled(cpu, group, false);
	perf_rings_for_each(cpu, rings, PERF_CPU_OPENED, PERF_CPU_DRAINED)
		close_group(cpu, group);
}

static void reopen(struct perf_rings *rings, struct perf_cpu *cpu)
{
	if (!map_ring(rings, cpu) || !rings->config.open_events(cpu, NULL)) {
		close_cpu(cpu);
		return;
	}
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		set_enabled(cpu, group, true);
	cpu->state = PERF_CPU_OPENED;
}

/* A CPU that went offline and returned between two checks leaves events whose time has stopped. */
static bool has_died(struct perf_cpu *cpu, uint64_t elapsed_ns)
{
	uint64_t old_head = cpu->checked_head, old_enabled_ns = cpu->checked_enabled_ns;

	cpu->checked_head = __atomic_load_n(&cpu->mapping->data_head, __ATOMIC_RELAXED);
	if (cpu->checked_head != old_head)
		return false;
	cpu->checked_enabled_ns = read_enabled_ns(cpu);
	if (cpu->checked_enabled_ns - old_enabled_ns > elapsed_ns - elapsed_ns / 64 &&
	    cpu->checked_enabled_ns - old_enabled_ns < elapsed_ns + elapsed_ns / 64)
		return false;
	return read_enabled_ns(cpu) == cpu->checked_enabled_ns;
}

static void follow_hotplug(struct perf_rings *rings, uint64_t now_ns)
{
	bool check = now_ns >= rings->checked_ns + CHECK_EVERY_NS;
	bool online[CPU_LIMIT];

	if (!read_online(rings, online))
		return;
	perf_rings_for_each(cpu, rings, PERF_CPU_ACTIVE, PERF_CPU_ACTIVE)
		if (!online[cpu->ring.cpu] || (check && has_died(cpu, now_ns - rings->checked_ns)))
			cpu->state = PERF_CPU_DEAD;
	perf_rings_for_each(cpu, rings, PERF_CPU_DRAINED, PERF_CPU_DRAINED)
		close_cpu(cpu);
	for (uint32_t number = 0; number < rings->cpu_count; number++)
		if (online[number] && get_cpu(rings, number)->state == PERF_CPU_CLOSED)
			reopen(rings, rings->cpus[number]);
	if (check)
		rings->checked_ns = now_ns;
}

static bool is_stopped(struct perf_rings *rings)
{
	pthread_mutex_lock(&rings->groups_lock);

	bool stopped = rings->stopped;

	pthread_mutex_unlock(&rings->groups_lock);
	return stopped;
}

static void *run_control(void *context)
{
	struct perf_rings *rings = context;

	source_raise_priority();
	while (!is_stopped(rings) && !worker_is_stopping(&rings->worker)) {
		struct perf_job *job =
			worker_take_job(&rings->worker, clock_now_ns() + HOTPLUG_EVERY_NS);

		if (job) {
			job->run(rings->config.owner, job);
			worker_reply(&rings->worker, job, WORKER_UNLIMITED);
		}
		follow_hotplug(rings, clock_now_ns());
	}
	/* A tracepoint costs time for as long as any event is open on it, enabled or not. */
	for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
		perf_rings_close_group(rings, group);
	return NULL;
}

bool perf_rings_start(struct perf_rings *rings, GError **error)
{
	rings->started = worker_start(&rings->worker, "perf-control", run_control, rings, error);
	return rings->started;
}

void perf_rings_submit(struct perf_rings *rings, struct perf_job job)
{
	worker_send(&rings->worker, g_memdup2(&job, sizeof(job)), WORKER_UNLIMITED);
}

static bool is_drained(const struct perf_rings *rings, const struct perf_ring *ring)
{
	const struct event *pending;

	return ring->tail == perf_ring_head(ring) &&
	       !merge_pending(rings->config.merge, &ring->stream, &pending);
}

void perf_rings_poll(struct perf_rings *rings)
{
	perf_rings_for_each(cpu, rings, PERF_CPU_OPENED, PERF_CPU_DEAD) {
		if (cpu->state == PERF_CPU_OPENED) {
			start_reading(cpu);
			cpu->ring.interrupted = true;
		} else if (cpu->state == PERF_CPU_DEAD && is_drained(rings, &cpu->ring)) {
			perf_ring_set_mapping(&cpu->ring, NULL, 0);
			cpu->state = PERF_CPU_DRAINED;
		} else if (cpu->ring.in_loss) {
			perf_cpu_interrupt(cpu);
		}
	}
	for (struct perf_job *job; (job = worker_take_result(&rings->worker)); free_job(job))
		if (job->done)
			job->done(rings->config.owner, job);
}

uint64_t perf_rings_poll_in_ns(const struct perf_rings *rings)
{
	return CLAMP(rings->bytes / 2 * FILL_NS_PER_BYTE, NS_PER_MS, 10 * NS_PER_MS);
}

void perf_rings_stop(struct perf_rings *rings)
{
	pthread_mutex_lock(&rings->groups_lock);
	rings->stopped = true;
	pthread_mutex_unlock(&rings->groups_lock);
	perf_rings_for_each(cpu, rings, PERF_CPU_CLOSED, PERF_CPU_DRAINED)
		for (unsigned int group = 0; group < RING_GROUP_COUNT; group++)
			set_enabled(cpu, group, false);
}
