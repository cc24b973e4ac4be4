/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/syscalls.h"

/* Clang's analyzer assumes that no function of a system header frees anything. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "ingest/bpf/probes.skel.h"

#define DEFAULT_RING_BYTES (UINT64_C(16) << 20)
#define SMALLEST_DEFAULT_BYTES (UINT64_C(64) << 10)
#define DEFAULT_TOTAL_BYTES (UINT64_C(256) << 20)
#define BTF_PATH "/sys/kernel/btf/vmlinux"

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
	G_GNUC_PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_WARN && g_getenv("TRACETOP_DEBUG") ? vfprintf(stderr, format, args)
								  : 0;
}

static bool size_rings(struct bpf_loader *loader, uint64_t wanted, GError **error)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = wanted ? 4096 : DEFAULT_RING_BYTES;

	while (bytes < wanted)
		bytes *= 2;
	while (!wanted && bytes > SMALLEST_DEFAULT_BYTES &&
	       bytes * loader->rings.cpu_count > MIN(DEFAULT_TOTAL_BYTES, memory / 32))
		bytes /= 2;
	if (bytes * loader->rings.cpu_count > memory / 2)
		return error_set(error, ERROR_USAGE,
				 "--buffer-size: %u rings of %" G_GUINT64_FORMAT
				 " MiB are more than half of this machine's memory",
				 loader->rings.cpu_count, bytes >> 20);
	loader->rings.ring_bytes = bytes;
	loader->rings.chunks_per_ring = MAX(bytes >> CHUNK_SHIFT, 1);
	return true;
}

static void classify_syscalls(__u8 *classes, uint32_t arch)
{
	for (int number = 0; arch && number < SYSCALL_NUMBERS; number++) {
		g_autofree char *name = syscall_name(arch, number);

		if (g_str_has_prefix(name, "syscall_"))
			continue;

		struct syscall_traits traits = syscall_traits_of(name);

		classes[number] =
			(traits.in_arg + 1) | (traits.out_arg + 1) << 2 |
			(traits.flags & (SYSCALL_FUTEX | SYSCALL_FCNTL) ? CLASS_ARGS : 0) |
			(traits.flags & SYSCALL_MESSAGES ? CLASS_MESSAGES : 0) |
			(traits.flags & SYSCALL_RENAMES ? CLASS_RENAMES : 0);
	}
}

/* What the loader needs to know of the kernel, from one pass over its BTF. */
struct kernel_features {
	GHashTable *tracepoints;
	bool has_cast;
	bool has_task_regs;
	bool throttles_tasks;
	bool throttles_queues;
	uint32_t waited_mask;
	uint32_t in_flush_mask;
	uint32_t flushes_mask;
};

static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
			return true;
	return false;
}

static void scan_enum(const struct btf *btf, const struct btf_type *type,
		      struct kernel_features *features)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off);
		uint32_t bit = 1U << (btf_enum(type)[i].val & 31);

		if (!strcmp(name, "__REQ_PREFLUSH") || !strcmp(name, "__REQ_FUA"))
			features->flushes_mask |= bit;
		/* Writeback can be "sync" too; only direct I/O and journals are also these. */
		if (!strcmp(name, "__REQ_IDLE") || !strcmp(name, "__REQ_META") ||
		    !strcmp(name, "__REQ_FUA"))
			features->waited_mask |= bit;
		else if (!strcmp(name, "__RQF_FLUSH_SEQ"))
			features->in_flush_mask = bit;
		else if (!strcmp(name, "BPF_FUNC_task_pt_regs"))
			features->has_task_regs = true;
	}
}

static void scan_btf(const struct btf *btf, struct kernel_features *features)
{
	const struct btf_type *type;

	features->in_flush_mask = 1U << 4; /* a macro before Linux 6.11 */
	for (__u32 id = 1; (type = btf__type_by_id(btf, id)); id++) {
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_typedef(type) && g_str_has_prefix(name, "btf_trace_"))
			g_hash_table_add(features->tracepoints,
					 (char *)name + strlen("btf_trace_"));
		else if (btf_is_func(type))
			features->has_cast |= !strcmp(name, "bpf_rdonly_cast");
		else if (btf_is_enum(type))
			scan_enum(btf, type, features);
		else if (btf_is_struct(type) && !strcmp(name, "task_struct"))
			features->throttles_tasks |= has_member(btf, type, "throttled");
		else if (btf_is_struct(type) && !strcmp(name, "cfs_rq"))
			features->throttles_queues |= has_member(btf, type, "throttle_count");
	}
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);

	return g_str_has_prefix(name, "on_") ? name + strlen("on_") : NULL;
}

static void choose_programs(struct bpf_loader *loader, const struct kernel_features *features)
{
	struct probes_bpf *object = loader->object;
	struct bpf_program *program;

#define X(tracepoint, provided)                                        \
	if (g_hash_table_contains(features->tracepoints, #tracepoint)) \
		loader->capabilities |= (provided);
	PROBE_CAPABILITIES(X)
#undef X
	bpf_object__for_each_program(program, object->obj) {
		const char *tracepoint = tracepoint_of(program);

		if (tracepoint && !g_hash_table_contains(features->tracepoints, tracepoint))
			bpf_program__set_autoload(program, false);
	}
	if (features->throttles_tasks || !features->throttles_queues)
		bpf_program__set_autoload(object->progs.on_sched_wakeup, false);
	/* block_io_start fires for every request, and earlier than the two that it replaces. */
	if (bpf_program__autoload(object->progs.on_block_io_start)) {
		bpf_program__set_autoload(object->progs.on_block_rq_insert, false);
		bpf_program__set_autoload(object->progs.on_block_getrq, false);
	}
}

static bool configure(struct bpf_loader *loader, const struct source_config *config, GError **error)
{
	g_autoptr(GHashTable) tracepoints = g_hash_table_new(g_str_hash, g_str_equal);
	struct kernel_features features = { .tracepoints = tracepoints };
	struct btf *btf = btf__parse_raw(BTF_PATH);
	struct probes_bpf *object = loader->object;

	if (!btf)
		return error_set(
			error, ERROR_UNSUPPORTED,
			"this kernel has no BTF (%s: %s); build it with CONFIG_DEBUG_INFO_BTF=y, or use --source=perf",
			BTF_PATH, g_strerror(errno));
	scan_btf(btf, &features);
	choose_programs(loader, &features);
	btf__free(btf);
	if (!features.has_task_regs || !(loader->capabilities & CAPABILITY_SCHED))
		return error_set(
			error, ERROR_UNSUPPORTED,
			"the probes need Linux 5.15 or later with CONFIG_BPF_EVENTS=y; use --source=perf");

	loader->rings.tag_cookie = g_random_int();
	object->rodata->ring_bytes = loader->rings.ring_bytes;
	object->rodata->chunks_per_ring = loader->rings.chunks_per_ring;
	object->rodata->tag_cookie = loader->rings.tag_cookie;
	object->rodata->can_cast = features.has_cast;
	object->rodata->all_args = config->exact_args;
	object->rodata->request_waited_mask = features.waited_mask;
	object->rodata->request_in_flush_mask = features.in_flush_mask;
	object->rodata->request_flushes_mask = features.flushes_mask;
	classify_syscalls((__u8 *)object->rodata->syscall_classes, syscall_native_arch());
	classify_syscalls((__u8 *)object->rodata->syscall_classes + SYSCALL_NUMBERS,
			  syscall_compat_arch());
	bpf_map__set_max_entries(object->maps.controls, loader->rings.cpu_count);
	bpf_map__set_max_entries(object->maps.chunks,
				 loader->rings.cpu_count * loader->rings.chunks_per_ring);
	return true;
}

static bool load_error(GError **error, const char *step, int code)
{
	if (code == EPERM && geteuid() != 0)
		return error_set(
			error, ERROR_PRIVILEGE,
			"kernel events need privileges: use sudo, or grant CAP_BPF and CAP_PERFMON (setcap cap_bpf,cap_perfmon+ep)");
	if (code == EPERM)
		return error_set(
			error, ERROR_PRIVILEGE,
			"the kernel refuses BPF even to this root: use sudo on the host, or grant the container CAP_BPF and CAP_PERFMON; lockdown and seccomp can forbid it too");
	return error_set(
		error, ERROR_UNSUPPORTED,
		"cannot %s the probes: %s; TRACETOP_DEBUG=1 shows why, and --source=perf does without them",
		step, g_strerror(code));
}

static void *map_memory(const struct bpf_map *map, int protection)
{
	void *memory = mmap(NULL, (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map),
			    protection, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_memory(const struct bpf_map *map, void *memory)
{
	if (memory)
		munmap(memory, (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map));
}

static bool read_namespaces(struct bpf_loader *loader)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	uint64_t before_ns = clock_now_ns();

	if (bpf_prog_test_run_opts(bpf_program__fd(loader->object->progs.read_namespaces),
				   &options))
		return false;

	uint64_t after_ns = clock_now_ns(), kernel_ns = loader->object->bss->kernel_clock_ns;

	loader->rings.namespaced = loader->object->bss->own_level;
	if (kernel_ns + NS_PER_MS < before_ns || kernel_ns > after_ns + NS_PER_MS)
		loader->rings.clock_offset_ns = (int64_t)(after_ns - kernel_ns);
	return true;
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

static bool attach(struct bpf_loader *loader)
{
	struct probes_bpf *object = loader->object;
	struct bpf_program *program;

	bpf_object__for_each_program(program, object->obj) {
		if (!tracepoint_of(program) || !bpf_program__autoload(program) ||
		    program == object->progs.on_sys_enter || program == object->progs.on_sys_exit)
			continue;

		struct bpf_link *link = bpf_program__attach(program);

		if (!link)
			return false;
		g_ptr_array_add(loader->links, link);
	}
	loader->listing_link = bpf_program__attach(object->progs.list_tasks);
	return loader->listing_link;
}

static bool load(struct bpf_loader *loader, const struct source_config *config, GError **error)
{
	int cpus = libbpf_num_possible_cpus();

	if (!syscall_compat_arch())
		return error_set(error, ERROR_UNSUPPORTED,
				 "the probes are for x86-64 and arm64 only; use --source=perf");
	if (cpus <= 0 || cpus > CPU_LIMIT)
		return error_set(
			error, ERROR_UNSUPPORTED,
			"cannot tell the possible CPUs from /sys/devices/system/cpu/possible");
	loader->rings.cpu_count = cpus;
	loader->object = probes_bpf__open();
	if (!loader->object)
		return load_error(error, "open", errno);
	if (!size_rings(loader, config->buffer_bytes, error) || !configure(loader, config, error))
		return false;
	if (probes_bpf__load(loader->object))
		return load_error(error, "load", errno);
	loader->rings.controls = map_memory(loader->object->maps.controls, PROT_READ | PROT_WRITE);
	loader->rings.chunks = map_memory(loader->object->maps.chunks, PROT_READ);
	if (!loader->rings.controls || !loader->rings.chunks)
		return load_error(error, "map the rings of", errno);
	return (read_namespaces(loader) && attach(loader)) || load_error(error, "attach", errno);
}

struct bpf_loader *bpf_loader_open(const struct source_config *config, GError **error)
{
	struct bpf_loader *loader = g_new0(struct bpf_loader, 1);

	loader->links = g_ptr_array_new_with_free_func(destroy_link);
	libbpf_set_print(print_libbpf);
	if (!load(loader, config, error))
		g_clear_pointer(&loader, bpf_loader_close);
	return loader;
}

void bpf_loader_close(struct bpf_loader *loader)
{
	g_ptr_array_unref(loader->links);
	bpf_link__destroy(loader->listing_link);
	if (loader->object) {
		bpf_loader_trace_syscalls(loader, false);
		unmap_memory(loader->object->maps.controls, loader->rings.controls);
		unmap_memory(loader->object->maps.chunks, loader->rings.chunks);
		probes_bpf__destroy(loader->object);
	}
	g_free(loader);
}

bool bpf_loader_trace_syscalls(struct bpf_loader *loader, bool on)
{
	struct probes_bpf *object = loader->object;
	struct bpf_link **links = loader->syscall_links;

	if (on && loader->capabilities & CAPABILITY_SYSCALLS) {
		links[0] = bpf_program__attach(object->progs.on_sys_exit);
		links[1] = bpf_program__attach(object->progs.on_sys_enter);
	}
	on = on && links[0] && links[1];
	if (on || links[0] || links[1]) {
		object->bss->syscalls_traced = on;
		/* No probe saw the renames while syscalls were not traced. */
		__atomic_fetch_add(&object->bss->path_epoch, 1, __ATOMIC_RELAXED);
	}
	for (int i = 0; !on && i < 2; i++)
		bpf_link__destroy(g_steal_pointer(&links[i]));
	return on;
}

void bpf_loader_resume_ring(const struct bpf_loader *loader, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	bpf_prog_test_run_opts(bpf_program__fd(loader->object->progs.resume_ring_now), &options);
}

void bpf_loader_watch(struct bpf_loader *loader, int32_t local_tid)
{
	loader->object->bss->watched_tid = local_tid;
}

uint64_t bpf_loader_misses(const struct bpf_loader *loader)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, loader->object->obj) {
		const char *tracepoint = tracepoint_of(program);
		struct bpf_prog_info info = { 0 };
		__u32 size = sizeof(info);

		/* The others run with interrupts off, where nothing can nest. */
		if (tracepoint && bpf_program__autoload(program) &&
		    (g_str_has_prefix(tracepoint, "sys_") ||
		     g_str_has_prefix(tracepoint, "block_") ||
		     g_str_has_prefix(tracepoint, "sched_process_")) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

int bpf_loader_open_listing(struct bpf_loader *loader, bool watched_only)
{
	loader->object->bss->listing_watched_only = watched_only;
	return bpf_iter_create(bpf_link__fd(loader->listing_link));
}
