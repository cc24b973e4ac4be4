/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The few members of kernel structs that the probes read. The loader finds each by name in the
 * running kernel's BTF, so their order here means nothing and the build needs no vmlinux.h.
 */
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

#define true 1
#define false 0

#define BPF_MAP_TYPE_ARRAY 2
#define BPF_MAP_TYPE_PERCPU_ARRAY 6
#define BPF_F_MMAPABLE (1U << 10)

#define FMODE_WRITE 2
#define TASK_UNINTERRUPTIBLE 0x02
#define TASK_STOPPED_OR_TRACED 0x0c
#define TASK_FROZEN 0x8000
#define JOBCTL_STOP_OR_TRAP (1 << 17 | 1 << 19 | 1 << 20 | 1 << 23)
#define MAX_RT_PRIO 100
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_arm64)
struct pt_regs {
	__u64 regs[31];
	__u64 orig_x0;
	__s32 syscallno;
};
#else
struct pt_regs {
	unsigned long bx, cx, dx, si, di, r10, orig_ax;
};
#endif

struct thread_info {
	unsigned long flags;
	__u32 status;
};

struct cfs_rq {
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct cpumask {
	unsigned long bits[1];
};

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgroup_root {
	int hierarchy_id;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct cgroup_namespace {
	struct css_set *root_cset;
};

struct nsproxy {
	struct cgroup_namespace *cgroup_ns;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	struct sigpending shared_pending;
};

struct task_io_accounting {
	__u64 rchar, wchar; /* with CONFIG_TASK_XACCT */
	__u64 read_bytes, write_bytes; /* with CONFIG_TASK_IO_ACCOUNTING */
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int wake_cpu;
	int prio;
	int normal_prio;
	unsigned int policy;
	struct sched_entity se;
	bool throttled;
	int nr_cpus_allowed;
	struct cpumask cpus_mask;
	int exit_state;
	unsigned int in_iowait : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 utime;
	__u64 stime;
	unsigned long min_flt, maj_flt;
	struct task_io_accounting ioac;
	unsigned long jobctl;
	struct signal_struct *signal;
	sigset_t blocked;
	struct sigpending pending;
	__u64 start_time;
	char comm[16];
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	int mnt_id;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	__u32 i_generation;
	struct super_block *i_sb;
};

struct file {
	struct path f_path;
	unsigned int f_mode;
	struct inode *f_inode;
	void *private_data;
};

/* Any struct that is one pointer serves to read one. */
struct llist_node {
	struct llist_node *next;
};

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__u64 skc_addrpair;
	__u32 skc_portpair;
	__be32 skc_daddr;
	__be32 skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	__u16 sk_protocol;
};

struct socket {
	struct sock *sk;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct gendisk {
	int major;
	int first_minor;
	char disk_name[32];
	__u64 diskseq;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
};

struct bio {
	struct block_device *bi_bdev;
	__u32 bi_opf;
	struct bvec_iter bi_iter;
};

struct request_queue {
	struct gendisk *disk;
};

struct request {
	struct request_queue *q;
	struct gendisk *rq_disk; /* before Linux 5.17 */
	__u32 cmd_flags;
	__u32 rq_flags;
	unsigned int __data_len;
	__u64 __sector;
};

struct irqaction {
	struct irqaction *next;
	const char *name;
};

struct io_uring_task {
	struct task_struct *task;
};

struct io_kiocb {
	struct file *file;
	__u8 opcode;
	struct task_struct *task; /* before Linux 6.13 */
	struct io_uring_task *tctx;
};

/* What an io_kiocb starts with if it sends or receives. */
struct io_sr_msg {
	unsigned int msg_flags;
};

struct io_uring_cqe {
	__s32 res;
	__u32 flags;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define READ_ONCE(place) (*(volatile typeof(place) *)&(place))

/* The syscall that these registers entered, and its first four arguments. */
#if defined(__TARGET_ARCH_arm64)
#define TIF_32BIT 22

static __always_inline bool in_compat_call(const struct task_struct *task)
{
	return task->thread_info.flags >> TIF_32BIT & 1;
}

static __always_inline long call_number(const struct pt_regs *regs)
{
	return regs->syscallno;
}

static __always_inline void call_args(const struct pt_regs *regs, bool compat, long args[4])
{
	(void)compat;
	args[0] = (long)regs->orig_x0;
	args[1] = (long)regs->regs[1];
	args[2] = (long)regs->regs[2];
	args[3] = (long)regs->regs[3];
}
#else
#define TS_COMPAT 2

/* The code segment would not show a 64-bit program's int 0x80. */
static __always_inline bool in_compat_call(const struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

static __always_inline long call_number(const struct pt_regs *regs)
{
	return (int)regs->orig_ax;
}

static __always_inline void call_args(const struct pt_regs *regs, bool compat, long args[4])
{
	unsigned long bx = regs->bx, cx = regs->cx, di = regs->di, si = regs->si, r10 = regs->r10;

	/* Or the compiler would pick between the addresses, which the verifier refuses. */
	asm volatile("" : "+r"(bx), "+r"(cx), "+r"(di), "+r"(si), "+r"(r10));
	args[0] = (long)(compat ? bx : di);
	args[1] = (long)(compat ? (__u32)cx : si);
	args[2] = (long)regs->dx;
	args[3] = (long)(compat ? (__u32)si : r10);
}
#endif
