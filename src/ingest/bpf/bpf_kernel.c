/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_kernel.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ingest/perf/mounts.h"

#define SYSLOG_ACTION_READ_ALL 3
#define SYSLOG_ACTION_SIZE_BUFFER 10

static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
			return true;
	return false;
}

static void scan_enum(const struct btf *btf, const struct btf_type *type, struct bpf_kernel *kernel)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off);
		uint32_t bit = 1U << (btf_enum(type)[i].val & 31);

		if (!strcmp(name, "__REQ_PREFLUSH") || !strcmp(name, "__REQ_FUA"))
			kernel->request_flushes_mask |= bit;
		/* Writeback can be "sync" too; only direct I/O and journals are also these. */
		if (!strcmp(name, "__REQ_IDLE") || !strcmp(name, "__REQ_META") ||
		    !strcmp(name, "__REQ_FUA"))
			kernel->request_waited_mask |= bit;
		else if (!strcmp(name, "__RQF_FLUSH_SEQ"))
			kernel->request_in_flush_mask = bit;
		else if (!strcmp(name, "BPF_FUNC_task_pt_regs"))
			kernel->has_task_pt_regs = true;
	}
}

/* `type` names a pointer to a function, which takes one argument before the tracepoint's own. */
static void add_tracepoint(const struct btf *btf, const struct btf_type *type, const char *name,
			   struct bpf_kernel *kernel)
{
	if (!strcmp(name, "io_uring_complete")) {
		int args =
			btf_vlen(btf__type_by_id(btf, btf__type_by_id(btf, type->type)->type)) - 1;

		kernel->uring_result = args == 3   ? URING_RESULT_IN_CQE
				       : args >= 5 ? URING_RESULT_IN_ARGS
						   : URING_UNTRACED;
	}
	g_hash_table_add(kernel->tracepoints, g_strdup(name));
}

static void scan_struct(const struct btf *btf, const struct btf_type *type, const char *name,
			struct bpf_kernel *kernel)
{
	if (!strcmp(name, "task_struct")) {
		kernel->throttles_tasks |= has_member(btf, type, "throttled");
	} else if (!strcmp(name, "cfs_rq")) {
		kernel->throttles_queues |= has_member(btf, type, "throttle_count");
	} else if (!strcmp(name, "kernel_clone_args")) {
		kernel->has_user_workers |= has_member(btf, type, "user_worker");
	} else if (!strcmp(name, "task_io_accounting")) {
		kernel->counts_bytes |= has_member(btf, type, "rchar");
		kernel->counts_disk_bytes |= has_member(btf, type, "read_bytes");
	}
}

static void scan_btf(const struct btf *btf, struct bpf_kernel *kernel)
{
	const struct btf_type *type;

	kernel->request_in_flush_mask = 1U << 4; /* a macro before Linux 6.11 */
	for (__u32 id = 1; (type = btf__type_by_id(btf, id)); id++) {
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_typedef(type) && g_str_has_prefix(name, "btf_trace_"))
			add_tracepoint(btf, type, name + strlen("btf_trace_"), kernel);
		else if (btf_is_func(type) && g_str_has_prefix(name, "bpf_iter_"))
			g_hash_table_add(kernel->iterators, g_strdup(name + strlen("bpf_iter_")));
		else if (btf_is_func(type))
			kernel->has_rdonly_cast |= !strcmp(name, "bpf_rdonly_cast");
		else if (btf_is_enum(type))
			scan_enum(btf, type, kernel);
		else if (btf_is_struct(type))
			scan_struct(btf, type, name, kernel);
	}
}

/* The kernel logs its mode of preemption at boot and at each change. NULL if that is gone. */
static char *preemption_in_log(void)
{
	static const char prefix[] = "Dynamic Preempt: ";
	int size = klogctl(SYSLOG_ACTION_SIZE_BUFFER, NULL, 0);
	char *log = size > 0 ? g_try_malloc0((size_t)size + 1) : NULL;
	const char *line = log && klogctl(SYSLOG_ACTION_READ_ALL, log, size) > 0
				   ? g_strrstr(log, prefix)
				   : NULL;
	char *mode = line ? g_strndup(line + strlen(prefix), strcspn(line + strlen(prefix), "\n"))
			  : NULL;

	g_free(log);
	return mode;
}

/* The selected word of a file such as "none (full) lazy", or NULL. */
static char *read_choice(const char *file_system, const char *path, const char brackets[2])
{
	int folder = mount_privately(file_system);
	char text[128] = "";

	if (folder >= 0) {
		read_text_at(folder, path, text, sizeof(text));
		close(folder);
	}

	const char *open = strchr(text, brackets[0]);
	const char *end = open ? strchr(open, brackets[1]) : NULL;

	return end ? g_strndup(open + 1, end - open - 1) : NULL;
}

/* A kernel that is locked down refuses debugfs, and logs each attempt. */
static char *preemption_in_debugfs(void)
{
	g_autofree char *lockdown = read_choice("securityfs", "lockdown", "[]");

	return !lockdown || !strcmp(lockdown, "none")
		       ? read_choice("debugfs", "sched/preempt", "()")
		       : NULL;
}

/*
 * From Linux 7.0, if the kernel preempts itself at all. The command line cannot tell, since most
 * builds ignore preempt=none.
 */
static bool preempts_probes(const struct utsname *system)
{
	if (strverscmp(system->release, "7") < 0 || !strstr(system->version, " PREEMPT"))
		return false;

	g_autofree char *mode =
		g_strdup(g_getenv("TRACETOP_PREEMPT")) ?: preemption_in_log() ?: preemption_in_debugfs();

	return g_strcmp0(mode, "none") != 0 && g_strcmp0(mode, "voluntary") != 0;
}

bool bpf_kernel_inspect(struct bpf_kernel *kernel)
{
	*kernel = (struct bpf_kernel){
		.tracepoints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.iterators = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};

	struct utsname system;
	struct btf *btf = btf__parse_raw(BPF_KERNEL_BTF);

	if (!btf)
		return false;
	scan_btf(btf, kernel);
	btf__free(btf);
	uname(&system);
	kernel->preempts_probes = preempts_probes(&system);
	/* TIF_SIGPENDING is bit 1 where the flags are generic, as on x86 from Linux 6.18. */
	if (!strcmp(system.machine, "aarch64"))
		kernel->signal_flags = 1 << 0 | 1 << 1;
	else
		kernel->signal_flags = strverscmp(system.release, "6.18") < 0 ? 1 << 2 : 1 << 1;
	return true;
}

void bpf_kernel_clear(struct bpf_kernel *kernel)
{
	g_clear_pointer(&kernel->tracepoints, g_hash_table_unref);
	g_clear_pointer(&kernel->iterators, g_hash_table_unref);
}
