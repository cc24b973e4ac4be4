/* SPDX-License-Identifier: MIT */
#include "ingest/stacks/cpu_sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ingest/perf/perf_open.h"
#include "ingest/perf/side_band.h"
#include "ingest/perf/time_namespace.h"

#define SIDE_BAND_RING_BYTES (256 << 10)
#define SAMPLE_RING_BYTES (1 << 20)
#define SMALLEST_RING_BYTES (64 << 10)
/* Each sample takes this much of a ring, however little of it the stack fills. */
#define SAMPLE_STACK_BYTES (24 << 10)

/* The registers that are sampled, by perf's numbers, and the DWARF number of each in turn. */
#define PC (-1)
#if defined(__x86_64__)
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
static const int dwarf_numbers[] = { X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI,
				     X86_RBP, X86_RSP, PC,	8,	 9,	  10,
				     11,      12,      13,	14,	 15 };
#elif defined(__aarch64__)
#define SAMPLED_REGISTERS UINT64_C(0x1ffffffff)
static const int dwarf_numbers[] = { 0,	 1,  2,	 3,  4,	 5,  6,	 7,  8,	 9,  10,
				     11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				     22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC };
#else
#define SAMPLED_REGISTERS 0
static const int dwarf_numbers[] = { PC };
#endif

struct sampled_cpu {
	int fd; /* or -1 */
	struct perf_event_mmap_page *page;
	size_t ring_bytes;
	uint64_t counted_ns; /* at the last look for hotplug */
};

struct cpu_sampler {
	struct perf_event_attr attr;
	int program_fd;
	int64_t clock_offset_ns;
	GPtrArray *records; /* copies of those that are being read */
	uint32_t cpu_count;
	struct sampled_cpu cpus[];
};

struct perf_lost_record {
	struct perf_event_header header;
	uint64_t id, count;
};

/* ---- The events ---- */

static void close_cpu(struct sampled_cpu *cpu)
{
	if (cpu->page)
		munmap(cpu->page, getpagesize() + cpu->ring_bytes);
	if (cpu->fd >= 0)
		close(cpu->fd);
	*cpu = (struct sampled_cpu){ .fd = -1 };
}

/* A user who is not root may lock only so much memory. */
static bool map_ring(struct sampled_cpu *cpu, size_t bytes)
{
	for (; bytes >= SMALLEST_RING_BYTES; bytes /= 2) {
		void *memory = mmap(NULL, getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				    cpu->fd, 0);

		if (memory != MAP_FAILED) {
			cpu->page = memory;
			cpu->ring_bytes = bytes;
			return true;
		}
	}
	return false;
}

/* Returns an errno, or 0. */
static int open_cpu(struct cpu_sampler *sampler, uint32_t number)
{
	struct sampled_cpu *cpu = &sampler->cpus[number];
	bool has_program = sampler->program_fd >= 0;

	cpu->fd = perf_open(&sampler->attr, (int)number, -1);
	if (cpu->fd >= 0 && map_ring(cpu, has_program ? SIDE_BAND_RING_BYTES : SAMPLE_RING_BYTES) &&
	    !(has_program && ioctl(cpu->fd, PERF_EVENT_IOC_SET_BPF, sampler->program_fd)) &&
	    !ioctl(cpu->fd, PERF_EVENT_IOC_ENABLE, 0))
		return 0;

	int code = errno;

	close_cpu(cpu);
	return code;
}

static struct perf_event_attr describe_event(uint32_t period_ns, bool copies_stacks)
{
	struct perf_event_attr attr =
		perf_sampling_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0);

	attr.sample_period = period_ns;
	attr.exclude_idle = true;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	if (copies_stacks) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.exclude_callchain_user = true;
		attr.sample_regs_user = SAMPLED_REGISTERS;
		attr.sample_stack_user = SAMPLE_STACK_BYTES;
	}
	return attr;
}

struct cpu_sampler *cpu_sampler_open(uint32_t cpu_count, uint32_t period_ns, int program_fd,
				     GError **error)
{
	struct cpu_sampler *sampler =
		g_malloc0(sizeof(*sampler) + cpu_count * sizeof(*sampler->cpus));

	sampler->attr = describe_event(period_ns, program_fd < 0);
	sampler->program_fd = program_fd;
	sampler->clock_offset_ns = time_namespace_own().monotonic_ns;
	sampler->records = g_ptr_array_new_with_free_func(g_free);
	while (sampler->cpu_count < cpu_count) {
		int code = open_cpu(sampler, sampler->cpu_count++);

		/* ENODEV: the CPU is offline. */
		if (code && code != ENODEV) {
			cpu_sampler_close(sampler);
			errno = code;
			perf_fail(error, "the cpu-clock event");
			return NULL;
		}
	}
	return sampler;
}

void cpu_sampler_detach(struct cpu_sampler *sampler)
{
	while (sampler->cpu_count)
		close_cpu(&sampler->cpus[--sampler->cpu_count]);
}

void cpu_sampler_close(struct cpu_sampler *sampler)
{
	cpu_sampler_detach(sampler);
	g_ptr_array_unref(sampler->records);
	g_free(sampler);
}

/* An event stops counting for good when its CPU goes offline. */
void cpu_sampler_follow_hotplug(struct cpu_sampler *sampler)
{
	for (uint32_t i = 0; i < sampler->cpu_count; i++) {
		struct sampled_cpu *cpu = &sampler->cpus[i];
		uint64_t counted_ns = 0;

		if (cpu->fd >= 0 && read(cpu->fd, &counted_ns, sizeof(counted_ns)) > 0 &&
		    counted_ns > cpu->counted_ns) {
			cpu->counted_ns = counted_ns;
			continue;
		}
		close_cpu(cpu);
		open_cpu(sampler, i);
	}
}

/* ---- Their records ---- */

/* After its id a sample has a call chain, an ABI with its registers, and a stack. */
static struct stack_copy *copy_of_sample(const struct perf_sample *sample)
{
	const uint64_t *chain = sample->rest + 1, *abi = chain + sample->rest[0];
	bool has_registers = *abi != PERF_SAMPLE_REGS_ABI_NONE;
	const uint64_t *registers = abi + 1;
	const uint64_t *stack = registers + (has_registers ? G_N_ELEMENTS(dwarf_numbers) : 0);
	/* The room for the stack, that many bytes, and how many of them were filled. */
	uint64_t size = stack[0] ? stack[1 + stack[0] / sizeof(*stack)] : 0;
	struct stack_copy *copy = g_malloc0(sizeof(*copy) + size);

	for (; chain < abi && copy->kernel_count < COPY_KERNEL_FRAMES; chain++)
		if (*chain < (uint64_t)PERF_CONTEXT_MAX)
			copy->kernel[copy->kernel_count++] = *chain;
	for (size_t i = 0; has_registers && i < G_N_ELEMENTS(dwarf_numbers); i++)
		*(dwarf_numbers[i] == PC ? &copy->pc : &copy->registers[dwarf_numbers[i]]) =
			registers[i];
	memcpy(copy->bytes, stack + 1, size);
	copy->size = size;
	/* io_uring's threads have registers, which are zeros. */
	copy->has_registers = has_registers && copy->pc;
	copy->kind = COPY_CPU;
	copy->count = 1;
	copy->pid = sample->id.local_pid;
	copy->tid = sample->id.local_tid;
	return copy;
}

static void note_change(struct unwinder *unwinder, const void *record, uint64_t time_ns)
{
	const struct perf_event_header *header = record;
	const struct perf_mmap2_record *map = record;
	const struct perf_task_record *task = record;

	/* Each of these records starts with a pid, which is 0 outside tracetop's namespace. */
	if (task->pid <= 0)
		return;
	if (header->type == PERF_RECORD_MMAP2)
		unwinder_note_mmap(unwinder, map->pid, time_ns,
				   &(struct code_mapping){ map->start, map->size, map->offset,
							   map->inode, map->path });
	else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
		unwinder_note_exec(unwinder, task->pid, time_ns);
	else if (header->type == PERF_RECORD_FORK && task->pid == task->tid)
		unwinder_note_fork(unwinder, task->pid, time_ns, task->parent_pid);
	else if (header->type == PERF_RECORD_EXIT && task->pid == task->tid)
		unwinder_note_exit(unwinder, task->pid, time_ns);
}

uint64_t cpu_sampler_read(struct cpu_sampler *sampler, struct unwinder *unwinder, GQueue *copies)
{
	uint64_t lost = 0;

	for (uint32_t i = 0; i < sampler->cpu_count; i++)
		if (sampler->cpus[i].page)
			side_band_copy(sampler->cpus[i].page, sampler->cpus[i].ring_bytes,
				       sampler->records);
	side_band_sort(sampler->records);
	for (guint i = 0; i < sampler->records->len; i++) {
		const void *record = sampler->records->pdata[i];
		uint32_t type = ((const struct perf_event_header *)record)->type;
		uint64_t time_ns = side_band_id(record)->time_ns + sampler->clock_offset_ns;

		if (type == PERF_RECORD_LOST) {
			lost += ((const struct perf_lost_record *)record)->count;
			unwinder_note_loss(unwinder);
		} else if (type != PERF_RECORD_SAMPLE) {
			note_change(unwinder, record, time_ns);
		} else if (side_band_id(record)->local_tid > 0) {
			struct stack_copy *copy = copy_of_sample(record);

			copy->time_ns = copy->from_ns = copy->to_ns = time_ns;
			copy->weight_ns = sampler->attr.sample_period;
			g_queue_push_tail(copies, copy);
		}
	}
	g_ptr_array_set_size(sampler->records, 0);
	return sampler->program_fd < 0 ? lost : 0;
}
