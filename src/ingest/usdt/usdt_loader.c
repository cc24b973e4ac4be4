/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/limits.h"
#include "ingest/bpf/bpf_programs.h"
#include "ingest/perf/mounts.h"
#include "ingest/perf/perf_open.h"

/* Clang's analyzer assumes that no function of a system header frees anything. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "ingest/usdt/usdt.skel.h"

#define DEFAULT_RING_BYTES (16 << 20)
#define LEAST_RING_BYTES (64 << 10)
#define ROOT_PID_NAMESPACE 0xeffffffc

/* From <linux/bpf.h> of Linux 6.6, which is newer than the headers and the libbpf that we need. */
#define ATTACH_UPROBE_MULTI 48
struct uprobe_multi_attr {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t semaphores;
	uint64_t cookies;
	uint32_t count;
	uint32_t at_return;
};

static int program_fd(const struct usdt_loader *loader)
{
	return bpf_program__fd(loader->object->progs.on_hit);
}

/* One link for all of them, which the kernel removes in the time that it takes over one. */
static int link_many(const struct usdt_loader *loader, const char *path,
		     const struct uprobe *uprobes, uint32_t count, bool at_return)
{
	g_autofree uint64_t *offsets = g_new(uint64_t, count);
	g_autofree uint64_t *semaphores = g_new(uint64_t, count);
	g_autofree uint64_t *cookies = g_new(uint64_t, count);
	struct uprobe_multi_attr attr = {
		.program_fd = program_fd(loader),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.semaphores = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.count = count,
		.at_return = at_return,
	};

	for (uint32_t i = 0; i < count; i++) {
		offsets[i] = uprobes[i].offset;
		semaphores[i] = uprobes[i].semaphore;
		cookies[i] = uprobes[i].site;
	}
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}

/* The program runs on every CPU, whichever the event is opened for. */
static int link_one(const struct usdt_loader *loader, const char *path, const struct uprobe *uprobe,
		    bool at_return)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = uprobe->site);
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = loader->pmu_type,
					.config = uprobe->semaphore << 32 | at_return,
					.uprobe_path = (uintptr_t)path,
					.probe_offset = uprobe->offset };
	int event = perf_open(&attr, 0, -1);

	if (event < 0)
		return -1;

	int link = bpf_link_create(program_fd(loader), event, BPF_PERF_EVENT, &options);

	close(event);
	return link;
}

int usdt_loader_attach(const struct usdt_loader *loader, int file, const GArray *uprobes,
		       bool at_return, GArray *links)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	const struct uprobe *all = (const void *)uprobes->data;

	for (guint i = 0; i < uprobes->len; i += loader->pmu_type ? 1 : uprobes->len) {
		int link = loader->pmu_type ? link_one(loader, path, &all[i], at_return)
					    : link_many(loader, path, all, uprobes->len, at_return);

		if (link < 0)
			return errno;
		g_array_append_val(links, link);
	}
	return 0;
}

int usdt_loader_describe(const struct usdt_loader *loader, uint32_t index,
			 const struct usdt_site *site)
{
	return -bpf_map_update_elem(bpf_map__fd(loader->object->maps.sites), &index, site, BPF_ANY);
}

static bool load(struct usdt_loader *loader, uint32_t ring_bytes, bool links_many, bool may_sleep)
{
	usdt_bpf__destroy(loader->object);
	loader->object = usdt_bpf__open_opts(bpf_programs_open_options());
	if (!loader->object)
		return false;

	struct bpf_program *program = loader->object->progs.on_hit;

	loader->object->rodata->may_sleep = may_sleep;
	bpf_map__set_max_entries(loader->object->maps.ring, ring_bytes);
	bpf_program__set_flags(program, may_sleep ? BPF_F_SLEEPABLE : 0);
	if (links_many)
		bpf_program__set_expected_attach_type(program,
						      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	if (usdt_bpf__load(loader->object))
		return false;
	/* Only a kernel that has such links gets as far as to find that "/" is no regular file. */
	return !links_many ||
	       (link_many(loader, "/", &(struct uprobe){ 0 }, 1, false) < 0 && errno == EBADF);
}

static bool load_for_this_kernel(struct usdt_loader *loader, uint32_t ring_bytes, GError **error)
{
	char type[16];

	if (load(loader, ring_bytes, true, true))
		return true;
	/* A uprobe's program may sleep since Linux 6.0. */
	if (!load(loader, ring_bytes, false, true) && !load(loader, ring_bytes, false, false)) {
		if (errno == EPERM)
			return error_set(error, ERROR_PRIVILEGE,
					 "may not attach USDT and function probes: use sudo");
		return error_set(
			error, ERROR_UNSUPPORTED,
			"cannot load the program for USDT and function probes, which needs "
			"Linux 5.15: %s",
			limits_strerror(errno));
	}
	if (read_text_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", type,
			 sizeof(type)) > 0)
		loader->pmu_type = g_ascii_strtoull(type, NULL, 10);
	return loader->pmu_type ||
	       error_set(error, ERROR_UNSUPPORTED,
			 "USDT and function probes need a kernel built with CONFIG_UPROBE_EVENTS");
}

struct usdt_loader *usdt_loader_open(uint64_t ring_bytes, GError **error)
{
	struct usdt_loader *loader = g_new0(struct usdt_loader, 1);
	uint64_t least_bytes = MAX(ring_bytes ?: DEFAULT_RING_BYTES, LEAST_RING_BYTES);
	struct stat namespace;

	bpf_programs_watch_libbpf();
	if (!load_for_this_kernel(loader, 1U << g_bit_storage(least_bytes - 1), error)) {
		usdt_loader_close(loader);
		return NULL;
	}
	loader->ring_fd = bpf_map__fd(loader->object->maps.ring);
	loader->shared = &loader->object->bss->shared;
	loader->shared->own_pid = getpid();
	if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != ROOT_PID_NAMESPACE) {
		loader->shared->namespace_device =
			major(namespace.st_dev) << 20 | minor(namespace.st_dev);
		loader->shared->namespace_inode = namespace.st_ino;
	}
	return loader;
}

void usdt_loader_close(struct usdt_loader *loader)
{
	usdt_bpf__destroy(loader->object);
	g_free(loader);
}
