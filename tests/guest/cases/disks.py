"""NVMe, virtio and device-mapper, against /proc/diskstats."""
import contextlib

import guest
import harness
from harness import equal, row, rows

KIB, MIB = 1 << 10, 1 << 20
SYNCER = """python3 -Sc '
import os
fd = os.open("/mnt/disk/log", os.O_WRONLY | os.O_CREAT)
for _ in range({}):
    os.write(fd, bytes(8192))
    os.fsync(fd)'"""


@contextlib.contextmanager
def ext4(device):
    """A file system that does no I/O of its own accord."""
    guest.shell(f"""load-drivers nvme ext4
        mkfs.ext4 -qF -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard /dev/{device} 64M
        mkdir -p /mnt/disk; mount -o noatime,commit=600,no_prefetch_block_bitmaps /dev/{device} /mnt/disk
        sync""")
    try:
        yield
    finally:
        guest.shell("umount /mnt/disk")


def checked_summary(source, device, script):
    before = guest.diskstats(device)
    report, _ = guest.summary(source, script, "--all", "-T", "disk_users")
    truth = guest.diskstats_since(before, device)
    disk = row(report, "disks", device=device)
    equal({key: disk[key] for key in truth}, truth, device)
    equal(disk["in_flight"], 0, "in_flight")
    return report, truth


def charged(report, key):
    return sum(r[key] for r in report["tables"]["processes"])


@harness.each(*(f"{source} {device}" for source in guest.SOURCES for device in ("nvme0n1", "vda")))
def test_a_loop_of_write_and_fsync(case):
    source, device = case.split()
    with ext4(device):
        report, truth = checked_summary(source, device, f"{SYNCER.format(40)}; sync")
    assert truth["flushes"] >= 40, truth
    writer, = (r for r in rows(report, "processes", comm="python3") if r["disk_write_bytes"])
    equal(writer["disk_write_bytes"], 40 * 8 * KIB, "the writer's bytes")
    equal(charged(report, "disk_write_bytes"), truth["write_bytes"], "everybody's bytes")
    assert rows(report, "waits", tid=writer["pid"], reason="disk")


@harness.each(*guest.SOURCES)
def test_writeback(source):
    """The kernel's periodic flusher writes the first file, and sync's the second."""
    guest.shell("cd /proc/sys/vm; echo 10 >dirty_expire_centisecs")
    with ext4("nvme0n1"):
        report, truth = checked_summary(source, "nvme0n1", """
            dd if=/dev/zero of=/mnt/disk/first bs=1M count=4 status=none
            echo 10 >/proc/sys/vm/dirty_writeback_centisecs
            while grep -q '^Dirty: *[0-9]\\{4\\}' /proc/meminfo; do sleep 0.1; done
            echo 0 >/proc/sys/vm/dirty_writeback_centisecs
            dd if=/dev/zero of=/mnt/disk/second bs=1M count=1 status=none; sync""")
    writer = row(report, "commands", comm="dd")
    equal((writer["write_bytes"], writer["disk_write_bytes"]), (5 * MIB, 0), "dd's bytes")
    equal(charged(report, "disk_write_bytes"), truth["write_bytes"], "everybody's bytes")
    labelled = sum(r["write_bytes"] for r in rows(report, "disk_users", writeback=True))
    assert labelled >= 3 * MIB, report["tables"]["disk_users"]


@harness.each(*guest.SOURCES)
def test_writes_that_need_a_flush(source):
    """These skip block_rq_insert, and a worker issues them."""
    guest.shell("load-drivers nvme")
    for device in ("vda", "nvme0n1"):
        report, _ = checked_summary(source, device, f"dd if=/dev/zero of=/dev/{device} bs=4K "
                                    "seek=1 count=20 oflag=direct,dsync status=none")
        equal(row(report, "commands", comm="dd")["disk_write_bytes"], 80 * KIB, device)


@harness.each(*guest.SOURCES)
def test_device_mapper_is_not_counted_twice(source):
    guest.shell("""load-drivers nvme dm
        dmsetup create linear --noudevsync --table '0 131072 linear /dev/nvme0n1 2048'""")
    try:
        report, truth = checked_summary(source, "nvme0n1", """
            dd if=/dev/zero of=/dev/dm-0 bs=64K count=30 oflag=direct status=none
            dd if=/dev/dm-0 of=/dev/null bs=16K count=20 iflag=direct status=none""")
    finally:
        guest.shell("dmsetup remove --noudevsync linear")
    equal((truth["writes"], truth["reads"]), (30, 20))
    dd = row(report, "commands", comm="dd")
    equal((dd["disk_write_bytes"], dd["disk_read_bytes"]), (30 * 64 * KIB, 20 * 16 * KIB))
    equal(charged(report, "disk_write_bytes"), truth["write_bytes"], "everybody's bytes")


@harness.each(*guest.SOURCES)
def test_a_multipath_disk_has_a_name(source):
    """The requests go to the path nvme1c1n1, a hidden disk that has no entry in /sys/dev/block."""
    guest.shell("load-drivers multipath")
    before = guest.diskstats("nvme1c1n1")
    report, _ = guest.summary(
        source, "dd if=/dev/zero of=/dev/nvme1n1 bs=4K count=10 oflag=direct status=none")
    truth = guest.diskstats_since(before, "nvme1c1n1")
    equal(truth["writes"], 10)
    disk, = (r for r in rows(report, "disks") if r["writes"])
    assert disk["device"] in ("nvme1n1", "nvme1c1n1"), disk["device"]
    equal({key: disk[key] for key in truth}, truth)


@harness.each(*guest.SOURCES)
def test_discards_and_zeroing(source):
    """The kernel counts a request to write zeros as a write."""
    guest.shell("load-drivers nvme")
    report, truth = checked_summary(source, "nvme0n1", """
        blkdiscard -f -l 8M -p 1M /dev/nvme0n1 2>/dev/null
        blkdiscard -f -l 1M --zeroout /dev/nvme0n1 2>/dev/null""")
    equal((truth["discards"], truth["discard_bytes"], truth["write_bytes"]), (8, 8 * MIB, MIB))
    equal(sum(r["discards"] for r in rows(report, "disk_users", comm="blkdiscard")), 8)


@harness.each(*guest.SOURCES)
def test_fio_through_libaio_ranks_first_and_is_blamed_for_a_slow_fsync(source):
    """vdb is rate-limited, so each request waits 0.5 s behind fio's however fast the host is."""
    with ext4("vdb"):
        report, _ = guest.summary(source, f"""
            fio --name=load --thread --filename=/dev/vdb --allow_mounted_write=1 --offset=128M \\
                --ioengine=libaio --direct=1 --rw=randwrite --bs=256k --iodepth=16 \\
                --time_based --runtime=300 >/dev/null 2>&1 &
            until read reads writes </sys/block/vdb/inflight; [ $writes -ge 16 ]; do sleep 0.2; done
            {SYNCER.format(2)}
            kill $!; wait""", "--sort=io_bytes")
    equal(report["tables"]["processes"][0]["comm"], "fio", "the first in the order of I/O")
    stalls = rows(report, "stalls", comm="python3", device="vdb")
    equal({stall["behind"] for stall in stalls}, {"fio"}, f"the culprits of {stalls}")
