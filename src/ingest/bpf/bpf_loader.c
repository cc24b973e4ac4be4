/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/syscalls.h"
#include "ingest/bpf/bpf_arguments.h"
#include "ingest/bpf/bpf_attach.h"
#include "ingest/bpf/bpf_programs.h"

/* Clang's analyzer assumes that no function of a system header frees anything. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "ingest/bpf/probes.skel.h"

#define DEFAULT_RING_BYTES (UINT64_C(16) << 20)
#define SMALLEST_DEFAULT_BYTES (UINT64_C(64) << 10)
#define DEFAULT_TOTAL_BYTES (UINT64_C(256) << 20)
/* For the maps, libbpf's own use, and what the rest of tracetop opens after the probes. */
#define SPARE_FDS 24
#define KERNEL_ENOTSUPP 524
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

#ifdef __aarch64__
#define OLDEST_KERNEL "5.18 or later on arm64 (5.15 on x86-64)"
#else
#define OLDEST_KERNEL "5.15 or later"
#endif

G_STATIC_ASSERT(SYSCALL_SUB_CALLS == 25 && SYSCALL_PEEK_FLAGS == 0x2002); /* as in the probes */

static uint64_t soft_limit(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX
									      : limit.rlim_cur;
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
	/* libbpf says ESRCH when it has no memory for the kernel's BTF, which was readable just
	 * now. */
	if (limits_is_cause(code) || code == ESRCH)
		return error_set(error, ERROR_FAILED, "cannot %s the probes: %s", step,
				 limits_strerror(code == ESRCH ? ENOMEM : code));
	if (code == KERNEL_ENOTSUPP)
		return error_set(
			error, ERROR_UNSUPPORTED,
			"this kernel's BPF compiler lacks the atomic instructions that the probes use, which takes Linux " OLDEST_KERNEL
			"; use --source=perf");
	return error_set(
		error, ERROR_UNSUPPORTED,
		"cannot %s the probes: %s; TRACETOP_DEBUG=1 shows why, and --source=perf does without them",
		step, g_strerror(code));
}

/* Asked beforehand: out of descriptors, libbpf takes features to be missing and misreports why. */
static bool has_free_fds(unsigned int count)
{
	uint64_t limit = soft_limit(RLIMIT_NOFILE);

	for (int fd = 0; count && (uint64_t)fd < limit; fd++)
		count -= fcntl(fd, F_GETFD) < 0;
	return !count;
}

static bool size_rings(struct bpf_loader *loader, uint64_t wanted, GError **error)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = wanted ? 4096 : DEFAULT_RING_BYTES;
	uint64_t total = MIN(DEFAULT_TOTAL_BYTES, MIN(memory, soft_limit(RLIMIT_AS)) / 32);

	while (bytes < wanted)
		bytes *= 2;
	while (!wanted && bytes > SMALLEST_DEFAULT_BYTES && bytes * loader->rings.cpu_count > total)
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

static void classify_syscalls(struct probe_settings *settings, uint32_t first_id, uint32_t arch,
			      const struct source_config *config)
{
	for (int number = 0; arch && number < SYSCALL_NUMBERS; number++) {
		g_autofree char *name = syscall_name(arch, number);

		if (g_str_has_prefix(name, "syscall_"))
			continue;

		struct syscall_traits traits = syscall_traits_of(name);

		settings->syscall_classes[first_id + number] =
			(traits.in_arg + 1) | (traits.out_arg + 1) << 2 |
			(traits.flags_arg + 1) << 4 | traits.sub_call_base << 16 |
			(traits.flags & (SYSCALL_FUTEX | SYSCALL_FCNTL | SYSCALL_MSYNC) ? CLASS_ARGS
											: 0) |
			(traits.flags & SYSCALL_FUTEX ? CLASS_FUTEX : 0) |
			(traits.flags & SYSCALL_MESSAGES ? CLASS_MESSAGES : 0) |
			(traits.flags & SYSCALL_RENAMES ? CLASS_RENAMES : 0) |
			(traits.flags & SYSCALL_REAPS ? CLASS_REAPS : 0) |
			(traits.flags & SYSCALL_EITHER_WAY ? CLASS_EITHER_WAY : 0) |
			(traits.flags & SYSCALL_MULTIPLEXES ? CLASS_MULTIPLEXES : 0);
		bpf_arguments_classify(settings, first_id + number, name, config);
	}
}

/* Both builds of the probes have the same programs and maps, so one skeleton serves. */
static bool open_object(struct bpf_loader *loader, const struct bpf_kernel *kernel)
{
	struct probes_bpf *object = loader->object = calloc(1, sizeof(*object));

	if (!object || probes_bpf__create_skeleton(object))
		return false;
	if (kernel->has_rdonly_cast)
		object->skeleton->data =
			(void *)probes_cast_bpf__elf_bytes(&object->skeleton->data_sz);
	return !bpf_object__open_skeleton(object->skeleton, bpf_programs_open_options());
}

/* The ring has room for about half a second of the samples of every CPU. */
static void size_stack_maps(struct bpf_loader *loader, const struct source_config *config)
{
	struct bpf_map *ring = bpf_loader_map(loader, "stack_ring");
	struct bpf_map *scratch = bpf_loader_map(loader, "stack_scratch");
	uint64_t wanted = (uint64_t)loader->rings.cpu_count * MAX(config->sample_rate_hz, 64) << 12;
	uint32_t bytes = 2 << 20;

	if (!ring || !scratch)
		return;
	while (bytes < MIN(wanted, 32 << 20))
		bytes *= 2;
	bpf_map__set_max_entries(ring, config->no_stacks ? sysconf(_SC_PAGESIZE) : bytes);
	/* It is declared with the entries of one CPU. */
	if (!config->no_stacks)
		bpf_map__set_max_entries(scratch,
					 bpf_map__max_entries(scratch) * loader->rings.cpu_count);
}

static void configure(struct bpf_loader *loader, const struct bpf_programs *programs)
{
	const struct bpf_kernel *kernel = programs->kernel;
	const struct source_config *config = programs->config;
	struct probe_settings *settings = &loader->object->rodata->settings;
	struct bpf_rings *rings = &loader->rings;

	loader->has_backups = kernel->preempts_probes;
	rings->usage_flags = USAGE_TIMES | USAGE_FAULTS | (kernel->counts_bytes ? USAGE_BYTES : 0) |
			     (kernel->counts_disk_bytes ? USAGE_DISK_BYTES : 0);
	rings->tag_cookie = g_random_int();
	rings->times_each_softirq = config->exact_args;
	*settings = (struct probe_settings){
		.ring_bytes = rings->ring_bytes,
		.chunks_per_ring = rings->chunks_per_ring,
		.tag_cookie = rings->tag_cookie,
		.own_pid = getpid(),
		.affinity_words = MIN((rings->cpu_count + 63) / 64, AFFINITY_WORDS),
		.kernel_task_flags =
			PF_KTHREAD | PF_IO_WORKER | (kernel->has_user_workers ? PF_USER_WORKER : 0),
		.signal_flags = kernel->signal_flags,
		.request_waited_mask = kernel->request_waited_mask,
		.request_in_flush_mask = kernel->request_in_flush_mask,
		.request_flushes_mask = kernel->request_flushes_mask,
		.uring_result = kernel->uring_result,
		.all_args = config->exact_args,
		.has_backups = kernel->preempts_probes,
		.runs_hooks = !programs->refused_hooks,
	};
	classify_syscalls(settings, 0, syscall_native_arch(), config);
	classify_syscalls(settings, SYSCALL_NUMBERS, syscall_compat_arch(), config);
	bpf_map__set_max_entries(loader->object->maps.controls, rings->cpu_count);
	bpf_map__set_max_entries(loader->object->maps.chunks,
				 rings->cpu_count * rings->chunks_per_ring);
	size_stack_maps(loader, config);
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

	uint64_t after_ns = clock_now_ns(), kernel_ns = loader->globals->kernel_clock_ns;

	loader->rings.namespaced = loader->globals->own_level;
	if (kernel_ns + NS_PER_MS < before_ns || kernel_ns > after_ns + NS_PER_MS)
		loader->rings.clock_offset_ns = (int64_t)(after_ns - kernel_ns);
	return true;
}

static bool attach_base_probes(struct bpf_loader *loader, struct bpf_programs *programs)
{
	for (guint i = 0; i < loader->probes->len; i++) {
		struct bpf_probe *probe = &g_array_index(loader->probes, struct bpf_probe, i);

		if (probe->sheddable || bpf_probe_attach(probe))
			continue;
		if (limits_is_cause(errno) || !bpf_programs_drop(programs, probe->name))
			return false;
		bpf_probe_detach(probe);
		loader->capabilities &= ~bpf_programs_capabilities_of(probe->name);
	}
	return true;
}

static bool attach_sheddable_probes(struct bpf_loader *loader)
{
	for (guint i = 0; i < loader->probes->len; i++) {
		struct bpf_probe *probe = &g_array_index(loader->probes, struct bpf_probe, i);

		if (probe->sheddable && !bpf_probe_attach(probe))
			return false;
	}
	return true;
}

static void detach_probes(struct bpf_loader *loader, bool only_sheddable)
{
	for (guint i = 0; i < loader->probes->len; i++) {
		struct bpf_probe *probe = &g_array_index(loader->probes, struct bpf_probe, i);

		if (probe->sheddable || !only_sheddable)
			bpf_probe_detach(probe);
	}
}

static bool inspect_kernel(struct bpf_loader *loader, struct bpf_kernel *kernel, GError **error)
{
	if (!syscall_compat_arch())
		return error_set(error, ERROR_UNSUPPORTED,
				 "the probes are for x86-64 and arm64 only; use --source=perf");
	if (!has_free_fds(SPARE_FDS))
		return load_error(error, "load", EMFILE);

	int cpus = libbpf_num_possible_cpus();

	if (cpus <= 0 || cpus > CPU_LIMIT)
		return error_set(
			error, ERROR_UNSUPPORTED,
			"cannot tell the possible CPUs from /sys/devices/system/cpu/possible");
	loader->rings.cpu_count = cpus;
	if (!bpf_kernel_inspect(kernel))
		return errno != ENOENT
			       ? load_error(error, "read " BPF_KERNEL_BTF " for", errno)
			       : error_set(
					 error, ERROR_UNSUPPORTED,
					 "this kernel has no BTF (%s: %s); build it with CONFIG_DEBUG_INFO_BTF=y, or use --source=perf",
					 BPF_KERNEL_BTF, g_strerror(errno));
	if (!kernel->has_task_pt_regs ||
	    !g_hash_table_contains(kernel->tracepoints, "sched_switch"))
		return error_set(error, ERROR_UNSUPPORTED,
				 "the probes need Linux " OLDEST_KERNEL
				 " with CONFIG_BPF_EVENTS=y; use --source=perf");
	return true;
}

static unsigned int count_chosen(const struct bpf_object *object)
{
	struct bpf_program *program;
	unsigned int count = 0;

	bpf_object__for_each_program(program, object)
		count += bpf_program__autoload(program);
	return count;
}

/* libbpf loads all of an object or nothing, so each refused program costs another attempt. */
static bool load_programs(struct bpf_loader *loader, struct bpf_programs *programs, GError **error)
{
	for (;;) {
		if (!open_object(loader, programs->kernel))
			return load_error(error, "open", errno);
		configure(loader, programs);
		loader->capabilities =
			bpf_programs_choose(programs, loader->object->obj, loader->probes);
		/* Each program takes one descriptor, and its link another. */
		if (!has_free_fds(2 * count_chosen(loader->object->obj) + SPARE_FDS))
			return load_error(error, "load", EMFILE);
		if (!probes_bpf__load(loader->object))
			return true;

		int code = errno;

		if (limits_is_cause(code) ||
		    !bpf_programs_drop_refused(programs, loader->object->obj))
			return load_error(error, "load", code);
		detach_probes(loader, false);
		g_array_set_size(loader->probes, 0);
		g_clear_pointer(&loader->object, probes_bpf__destroy);
	}
}

static bool load(struct bpf_loader *loader, struct bpf_programs *programs, GError **error)
{
	if (!size_rings(loader, programs->config->buffer_bytes, error) ||
	    !load_programs(loader, programs, error))
		return false;
	loader->globals = &loader->object->bss->globals;
	loader->rings.controls = map_memory(loader->object->maps.controls, PROT_READ | PROT_WRITE);
	loader->rings.chunks = map_memory(loader->object->maps.chunks, PROT_READ);
	if (!loader->rings.controls || !loader->rings.chunks)
		return load_error(error, "map the rings of", errno);
	if (!read_namespaces(loader) || !attach_base_probes(loader, programs))
		return load_error(error, "attach", errno);
	loader->runs_hooks = !programs->refused_hooks;
	if (programs->refused_hooks)
		g_ptr_array_add(programs->refused, g_strdup("the scheduler's hooks"));
	if (programs->refused->len) {
		g_ptr_array_add(programs->refused, NULL);
		loader->refused = g_strjoinv(", ", (char **)programs->refused->pdata);
	}
	return true;
}

struct bpf_loader *bpf_loader_open(const struct source_config *config, GError **error)
{
	struct bpf_loader *loader = g_new0(struct bpf_loader, 1);
	g_autoptr(GPtrArray) refused = g_ptr_array_new_with_free_func(g_free);
	struct bpf_kernel kernel = { 0 };
	struct bpf_programs programs = { .kernel = &kernel, .config = config, .refused = refused };

	loader->probes = g_array_new(false, false, sizeof(struct bpf_probe));
	bpf_programs_watch_libbpf();
	if (!inspect_kernel(loader, &kernel, error) || !load(loader, &programs, error))
		g_clear_pointer(&loader, bpf_loader_close);
	bpf_kernel_clear(&kernel);
	return loader;
}

void bpf_loader_close(struct bpf_loader *loader)
{
	detach_probes(loader, false);
	g_array_unref(loader->probes);
	g_free(loader->refused);
	if (loader->object) {
		unmap_memory(loader->object->maps.controls, loader->rings.controls);
		unmap_memory(loader->object->maps.chunks, loader->rings.chunks);
		probes_bpf__destroy(loader->object);
	}
	g_free(loader);
}

/* The hits at which the kernel skipped the first copy of a probe, and no backup has run yet. */
static uint64_t count_skipped(const struct bpf_loader *loader)
{
	static const char *const annotating[] = { ANNOTATING_PROBES, NULL };
	uint64_t misses = 0;

	for (guint i = 0; i < loader->probes->len; i++) {
		const struct bpf_probe *probe = &g_array_index(loader->probes, struct bpf_probe, i);

		if (!g_strv_contains(annotating, probe->name))
			misses += bpf_probe_misses(probe);
	}
	return misses - MIN(__atomic_load_n(&loader->globals->backed_up, __ATOMIC_RELAXED), misses);
}

/* While copies come or go the first lacks its backups, but syscalls do not count then. */
static void discount_skips_since(struct bpf_loader *loader, uint64_t before)
{
	uint64_t after = count_skipped(loader);

	__atomic_fetch_add(&loader->untraced_skips, MAX(after, before) - before, __ATOMIC_RELAXED);
}

int bpf_loader_attach_syscalls(struct bpf_loader *loader)
{
	uint64_t skipped = count_skipped(loader);
	int code = attach_sheddable_probes(loader) ? 0 : errno;

	if (code)
		detach_probes(loader, true);
	discount_skips_since(loader, skipped);
	/* No probe saw the renames while syscalls were not traced. */
	__atomic_fetch_add(&loader->globals->path_epoch, 1, __ATOMIC_RELAXED);
	return code;
}

void bpf_loader_detach(struct bpf_loader *loader, bool only_syscalls)
{
	uint64_t skipped = count_skipped(loader);

	detach_probes(loader, only_syscalls);
	discount_skips_since(loader, skipped);
}

void bpf_loader_resume_ring(const struct bpf_loader *loader, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	bpf_prog_test_run_opts(bpf_program__fd(loader->object->progs.resume_ring_now), &options);
}

uint64_t bpf_loader_dropped(const struct bpf_loader *loader)
{
	uint64_t skipped = count_skipped(loader);

	return skipped - MIN(__atomic_load_n(&loader->untraced_skips, __ATOMIC_RELAXED), skipped) +
	       __atomic_load_n(&loader->globals->dropped, __ATOMIC_RELAXED);
}

struct bpf_program *bpf_loader_program(const struct bpf_loader *loader, const char *name)
{
	struct bpf_program *program = bpf_object__find_program_by_name(loader->object->obj, name);

	return program && bpf_program__autoload(program) ? program : NULL;
}

struct bpf_map *bpf_loader_map(const struct bpf_loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(loader->object->obj, name);
}

int bpf_loader_open_iterator(const struct bpf_loader *loader, const char *name)
{
	const struct bpf_program *program = bpf_loader_program(loader, name);
	struct bpf_link *link = program ? bpf_program__attach(program) : NULL;
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	int code = program ? errno : ENOENT;

	bpf_link__destroy(link);
	errno = code;
	return MAX(fd, -1);
}
