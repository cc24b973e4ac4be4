/* SPDX-License-Identifier: MIT */
#include "ingest/stacks/stack_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ingest/bpf/bpf_attach.h"
#include "ingest/bpf/bpf_loader.h"
#include "ingest/bpf/bpf_source.h"
#include "ingest/stacks/unsafe_kernels.h"

static int own_fd(int fd)
{
	return fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static int own_program_fd(const struct bpf_loader *loader, const char *name)
{
	const struct bpf_program *program = bpf_loader_program(loader, name);

	return program ? own_fd(bpf_program__fd(program)) : -1;
}

static int take_copy(void *context, void *record, size_t size)
{
	struct stack_maps *maps = context;
	struct stack_copy *copy = g_memdup2(record, size);

	copy->time_ns += maps->clock_offset_ns;
	copy->to_ns += maps->clock_offset_ns;
	if (copy->from_ns)
		copy->from_ns += maps->clock_offset_ns;
	g_queue_push_tail(maps->destination, copy);
	return 0;
}

/* If this fails, only the scan finds the stacks of sleeps. */
static void attach_kprobe(struct stack_maps *maps, const struct bpf_program *program)
{
	static const char *const functions[] = { "finish_task_switch.isra.0",
						 "finish_task_switch" };

	for (size_t i = 0; program && !maps->kprobe && i < G_N_ELEMENTS(functions); i++)
		maps->kprobe = bpf_program__attach_kprobe(program, false, functions[i]);
}

static bool is_safe(struct source_host *host)
{
	struct utsname system;

	if (uname(&system) || !user_copies_can_deadlock(system.release, system.version))
		return true;
	source_notice(
		host, "stacks",
		"only running threads have stacks, since a probe that copies one can hang Linux %s; 6.1.38 and 6.4 have the fix",
		system.release);
	return false;
}

struct stack_maps *stack_maps_open(struct source *kernel, uint32_t sample_period_ns)
{
	const struct bpf_loader *loader = bpf_source_loader(kernel);

	if (!loader || !loader->runs_hooks || !is_safe(kernel->host))
		return NULL;

	struct stack_maps *maps = g_new0(struct stack_maps, 1);
	void *control = mmap(NULL, sizeof(*maps->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_map__fd(bpf_loader_map(loader, "stack_control")), 0);

	maps->control = control == MAP_FAILED ? NULL : control;
	maps->clock_offset_ns = loader->rings.clock_offset_ns;
	maps->sample_fd = own_program_fd(loader, "sample_stack");
	maps->scan_fd = own_program_fd(loader, "scan_asleep_stack");
	maps->pythons_fd = own_fd(bpf_map__fd(bpf_loader_map(loader, "stack_pythons")));
	maps->ring_fd = own_fd(bpf_map__fd(bpf_loader_map(loader, "stack_ring")));
	maps->ring = ring_buffer__new(maps->ring_fd, take_copy, maps, NULL);
	if (!maps->control || !maps->ring || maps->sample_fd < 0) {
		stack_maps_close(maps);
		return NULL;
	}
	attach_kprobe(maps, bpf_loader_program(loader, "kprobe_resumed_stack"));
	maps->control->own_pid = getpid();
	maps->control->sample_period_ns = sample_period_ns;
	__atomic_store_n(&maps->control->enabled, true, __ATOMIC_RELEASE);
	return maps;
}

void stack_maps_stop(struct stack_maps *maps)
{
	__atomic_store_n(&maps->control->enabled, false, __ATOMIC_RELAXED);
}

void stack_maps_detach(struct stack_maps *maps)
{
	bpf_link__destroy(g_steal_pointer(&maps->kprobe));
}

void stack_maps_close(struct stack_maps *maps)
{
	const int fds[] = { maps->sample_fd, maps->scan_fd, maps->ring_fd, maps->pythons_fd };

	stack_maps_detach(maps);
	ring_buffer__free(maps->ring);
	if (maps->control)
		munmap(maps->control, sizeof(*maps->control));
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	g_free(maps);
}

uint64_t stack_maps_read(struct stack_maps *maps, GQueue *copies)
{
	__atomic_store_n(&maps->control->unread_copies, 0, __ATOMIC_RELAXED);
	maps->destination = copies;
	ring_buffer__consume(maps->ring);
	maps->destination = NULL;
	return __atomic_exchange_n(&maps->control->missed, 0, __ATOMIC_RELAXED);
}

void stack_maps_set_python(struct stack_maps *maps, int32_t pid,
			   const struct python_process *python)
{
	if (python)
		bpf_map_update_elem(maps->pythons_fd, &pid, python, BPF_ANY);
	else
		bpf_map_delete_elem(maps->pythons_fd, &pid);
}

void stack_maps_scan(struct stack_maps *maps, int32_t pid, int32_t tid)
{
	int iterator = bpf_open_task_iterator(maps->scan_fd, pid, tid);
	char nothing;

	/* The program writes only to the ring. A long walk is interrupted with EAGAIN. */
	while (iterator >= 0 && read(iterator, &nothing, 1) < 0 && errno == EAGAIN)
		continue;
	if (iterator >= 0)
		close(iterator);
}
