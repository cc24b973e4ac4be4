/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Helpers of the probes that name files and cgroups. A path is walked and sent once; small tables
 * of fingerprints record which ones the reader already has.
 */
#pragma once

#include "ring.bpf.h"

#define PATH_DEPTH 128
#define CGROUP_DEPTH 32
#define NAME_BYTES 256
#define UNIX_NAME_BYTES 108

/*
 * With `direct`, a read is one instruction and not a helper call. That takes a kfunc of Linux 6.2.
 * Older kernels and libbpfs can refuse an object that so much as names it, so the probes are built
 * twice, and the loader picks the build.
 */
#ifdef HAS_RDONLY_CAST
extern void *bpf_rdonly_cast(const void *object, __u32 type) __ksym;

#define CAN_READ_DIRECTLY true
#define CAST(direct, type, pointer)                                                  \
	((type *)((direct) ? bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(type)) \
			   : (void *)(pointer)))
#else
#define CAN_READ_DIRECTLY false
#define CAST(direct, type, pointer) ((type *)(pointer))
#endif
#define FIELD(direct, pointer, member) \
	((direct) ? (pointer)->member : BPF_CORE_READ(pointer, member))

enum {
	SCRATCH_FILE,
	SCRATCH_CGROUP,
	SCRATCH_COUNT
};

/* The walk's position lives here too, where the verifier does not follow it from step to step. */
struct path_scratch {
	__u64 busy;
	__u64 node;
	__u64 mount;
	__u64 path_hash; /* of the steps so far */
	struct path_record record;
	char text[PATH_BYTES + NAME_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_COUNT);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct path_scratch));
} scratches SEC(".maps");

static __always_inline struct path_scratch *scratch_of(__u32 which)
{
	return bpf_map_lookup_elem(&scratches, &which);
}

static __always_inline struct path_scratch *scratch_take(__u32 which)
{
	struct path_scratch *scratch = scratch_of(which);

	if (!scratch || __sync_lock_test_and_set(&scratch->busy, 1))
		return NULL;
	__builtin_memset(&scratch->record, 0, sizeof(scratch->record));
	return scratch;
}

static __always_inline bool scratch_append(struct path_scratch *scratch, const void *name)
{
	__u64 at = READ_ONCE(scratch->record.length);

	if (at >= PATH_BYTES)
		return false;

	long length = bpf_probe_read_kernel_str(&scratch->text[at], NAME_BYTES, name);

	if (length > 0)
		scratch->record.length = at + length;
	return length > 0;
}

/* Writes the scratch's record to the ring and releases the scratch. False if the ring is full. */
static __always_inline bool scratch_send(struct path_scratch *scratch, enum record_type type)
{
	__u64 size = (sizeof(scratch->record) + READ_ONCE(scratch->record.length) + 7) & ~7ULL;
	struct ring_claim claim;
	void *space = NULL;

	asm volatile("" : "+r"(size));
	if (size <= sizeof(scratch->record) + sizeof(scratch->text))
		space = reserve(size, &claim);
	if (space) {
		bpf_probe_read_kernel(space, size, &scratch->record);
		commit(&claim, type, size);
	}
	READ_ONCE(scratch->busy) = 0;
	return space;
}

/* One step towards the root, which hashes the name or also copies it. False after the last. */
__noinline int path_step(__u32 copies)
{
	struct path_scratch *scratch = scratch_of(SCRATCH_FILE);

	if (!scratch)
		return false;

	struct dentry *dentry = (void *)scratch->node, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = (void *)scratch->mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		struct mount *above = BPF_CORE_READ(mount, mnt_parent);

		scratch->node = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->mount = (__u64)above;
		scratch->record.whole = above == mount;
		return above != mount;
	}
	scratch->path_hash = mix(scratch->path_hash, BPF_CORE_READ(dentry, d_name.hash_len));
	if (copies && !scratch_append(scratch, BPF_CORE_READ(dentry, d_name.name)))
		return false;
	scratch->node = (__u64)parent;
	scratch->record.whole = parent == dentry;
	return parent != dentry;
}

static __always_inline void describe_unix(struct path_scratch *scratch, struct unix_sock *sock)
{
	struct unix_address *address = BPF_CORE_READ(sock, addr);

	if (!address) {
		sock = (void *)BPF_CORE_READ(sock, peer);
		address = BPF_CORE_READ(sock, addr);
		scratch->record.socket.is_peer_name = true;
	}

	__u64 length = BPF_CORE_READ(address, len) - sizeof(short);

	asm volatile("" : "+r"(length));
	if (length > UNIX_NAME_BYTES)
		return;
	bpf_probe_read_kernel(scratch->text, length,
			      (char *)address + bpf_core_field_offset(address->name) +
				      sizeof(short));
	scratch->record.length = length;
}

static __always_inline void describe_socket(struct path_scratch *scratch, struct socket *socket)
{
	struct socket_info *info = &scratch->record.socket;
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = (void *)sock;

	info->family = BPF_CORE_READ(common, skc_family);
	info->type = BPF_CORE_READ(sock, sk_type);
	info->protocol = BPF_CORE_READ(sock, sk_protocol);
	info->local_port = BPF_CORE_READ(common, skc_num);
	info->remote_port = BPF_CORE_READ(common, skc_dport);
	if (info->family == AF_INET) {
		bpf_core_read(info->local, 4, &common->skc_rcv_saddr);
		bpf_core_read(info->remote, 4, &common->skc_daddr);
	} else if (info->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(info->local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(info->remote, 16, &common->skc_v6_daddr);
	} else if (info->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		describe_unix(scratch, (void *)sock);
	}
}

static __always_inline struct mount *mount_of(struct vfsmount *inner)
{
	struct mount *mount = NULL;

	return (void *)((char *)inner - bpf_core_field_offset(mount->mnt));
}

static __always_inline struct file *file_at(bool direct, struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd >= table->max_fds)
		return NULL;

	struct file **place = table->fd + fd;

	if (direct)
		return CAST(true, struct file, CAST(true, struct llist_node, place)->next);
	bpf_probe_read_kernel(&file, sizeof(file), place);
	return file;
}

static __always_inline void walk_path(struct path_scratch *scratch, struct file *file, bool copies)
{
	scratch->node = (__u64)BPF_CORE_READ(file, f_path.dentry);
	scratch->mount = (__u64)mount_of(BPF_CORE_READ(file, f_path.mnt));
	for (int i = 0; i < PATH_DEPTH && path_step(copies); i++)
		;
}

/*
 * Makes the slot stand for the file at this address. If it did already, there has been a rename
 * somewhere, and the path is sent again only if that changed it. Returns whether it succeeded.
 */
__noinline int refresh_slot(__u64 address, __u64 fingerprint, __u32 index)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());
	struct path_scratch *scratch = control ? scratch_take(SCRATCH_FILE) : NULL;
	struct file *file = (void *)address;

	if (!scratch)
		return false;

	struct file_slot *slot = &control->files[index % LENGTH(control->files)];
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u16 mode = BPF_CORE_READ(inode, i_mode);
	bool is_socket = (mode & S_IFMT) == S_IFSOCK;
	__u32 epoch = READ_ONCE(globals.path_epoch);

	scratch->path_hash = 0;
	if (slot->fingerprint == fingerprint) {
		if (!is_socket)
			walk_path(scratch, file, false);
		if ((__u32)scratch->path_hash == slot->path_hash) {
			slot->epoch = epoch;
			READ_ONCE(scratch->busy) = 0;
			return true;
		}
		scratch->path_hash = 0;
		scratch->record.whole = false;
	}
	scratch->record.slot = index;
	scratch->record.id = BPF_CORE_READ(inode, i_ino);
	scratch->record.mode = mode;
	scratch->record.magic = BPF_CORE_READ(inode, i_sb, s_magic);
	if (is_socket)
		describe_socket(scratch, BPF_CORE_READ(file, private_data));
	else
		walk_path(scratch, file, true);

	__u32 path_hash = scratch->path_hash;

	if (!scratch_send(scratch, RECORD_FILE))
		return false;
	*slot = (struct file_slot){ fingerprint, path_hash, epoch };
	return true;
}

/*
 * Never 0. It changes when the file itself is renamed: the dentry's hash covers its own name and
 * its parent. The generation tells apart files that reuse an inode.
 */
static __always_inline __u64 fingerprint_of(bool direct, struct file *file)
{
	struct inode *inode = FIELD(direct, file, f_inode);
	__u64 hash = FIELD(direct, inode, i_ino);
	__u16 type = FIELD(direct, inode, i_mode) & S_IFMT;

	/* An anonymous pipe is named by its inode number. Only a FIFO on disk has a generation. */
	if (type == S_IFIFO && !FIELD(direct, inode, i_generation))
		return mix(1, hash) | 1;
	if (type == S_IFSOCK) {
		struct socket *socket =
			CAST(direct, struct socket, FIELD(direct, file, private_data));
		struct sock *sock = FIELD(direct, socket, sk);

		hash = mix(mix(0, hash), FIELD(direct, sock, __sk_common.skc_addrpair));
		return mix(hash, FIELD(direct, sock, __sk_common.skc_portpair)) | 1;
	}

	struct dentry *dentry = FIELD(direct, file, f_path.dentry);
	struct mount *mount = CAST(direct, struct mount, mount_of(FIELD(direct, file, f_path.mnt)));

	__u64 hash_len = FIELD(direct, dentry, d_name.hash_len);

	/* Anonymous files share one inode, and their names have a length but no hash. */
	if (hash_len && !(__u32)hash_len) {
		__u64 name[2] = { 0 };

		bpf_probe_read_kernel_str(name, sizeof(name), FIELD(direct, dentry, d_name.name));
		hash_len = mix(name[0], name[1]);
	}
	hash = mix(mix(0, hash), hash_len);
	hash = mix(hash, (__u64)FIELD(direct, inode, i_generation) << 32 |
				 (__u32)FIELD(direct, mount, mnt_id));
	return hash | 1;
}

static __always_inline __u64 slot_index(__u64 fingerprint, bool for_writing)
{
	__u64 index = (fingerprint >> 32) % FILE_SLOTS + for_writing * FILE_SLOTS;

	/* clang makes that sum an OR, whose bounds the verifier of Linux 6.1 cannot follow. */
	asm volatile("" : "+r"(index));
	return index % (2 * FILE_SLOTS);
}

static __always_inline bool slot_is_current(__u64 index, __u64 fingerprint)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	return control && control->files[index].fingerprint == fingerprint &&
	       control->files[index].epoch == READ_ONCE(globals.path_epoch);
}

/* The slot under which the reader knows the file at this address, from 1; 0 if it cannot. */
__noinline int identify_file(__u64 address, __u32 for_writing)
{
	if (!address)
		return 0;

	__u64 fingerprint = fingerprint_of(CAN_READ_DIRECTLY,
					   CAST(CAN_READ_DIRECTLY, struct file, (void *)address));
	__u64 index = slot_index(fingerprint, for_writing & 1);

	return slot_is_current(index, fingerprint) || refresh_slot(address, fingerprint, index)
		       ? (int)index + 1
		       : 0;
}

/* The same for an fd of the current thread. */
__noinline int identify_fd(__u32 fd, __u32 for_writing)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = file_at(CAN_READ_DIRECTLY, task, fd);

	if (!file)
		return 0;

	__u64 fingerprint = fingerprint_of(CAN_READ_DIRECTLY, file);
	__u64 index = slot_index(fingerprint, for_writing & 1);

	if (slot_is_current(index, fingerprint))
		return (int)index + 1;

	/* Looked up again as a plain number, which is all that a global function may be passed. */
	__u64 address = (__u64)file_at(false, task, fd);

	return address && refresh_slot(address, fingerprint, index) ? (int)index + 1 : 0;
}

/* The same for when no probe watches for renames, so that the path must be checked each time. */
__noinline int identify_fd_afresh(__u32 fd)
{
	struct file *file = file_at(false, bpf_get_current_task_btf(), fd);

	if (!file)
		return 0;

	__u64 fingerprint = fingerprint_of(false, file), index = slot_index(fingerprint, false);

	return refresh_slot((__u64)file, fingerprint, index) ? (int)index + 1 : 0;
}

static __always_inline __u16 file_mode_at(struct task_struct *task, __u32 fd)
{
	struct file *file = file_at(false, task, fd);

	return BPF_CORE_READ(file, f_inode, i_mode);
}

__noinline int cgroup_step(void)
{
	struct path_scratch *scratch = scratch_of(SCRATCH_CGROUP);

	if (!scratch)
		return false;

	struct cgroup *cgroup = (void *)scratch->node;
	struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);

	scratch->record.whole = !parent || scratch->node == globals.top_cgroup;
	if (scratch->record.whole || !scratch_append(scratch, BPF_CORE_READ(cgroup, kn, name)))
		return false;
	scratch->node = (__u64)BPF_CORE_READ(parent, cgroup);
	return true;
}

/* Makes sure that the reader has the path of the cgroup at this address. */
__noinline int name_cgroup(__u64 address)
{
	struct cgroup *cgroup = (void *)address;
	__u64 id = BPF_CORE_READ(cgroup, kn, id);
	__u64 *named = &globals.named_cgroups[id % LENGTH(globals.named_cgroups)];
	struct path_scratch *scratch = *named != id ? scratch_take(SCRATCH_CGROUP) : NULL;

	if (!scratch)
		return 0;
	scratch->record.id = id;
	scratch->node = address;
	for (int i = 0; i < CGROUP_DEPTH && cgroup_step(); i++)
		;
	if (scratch_send(scratch, RECORD_CGROUP_NAME))
		*named = id;
	return 0;
}
