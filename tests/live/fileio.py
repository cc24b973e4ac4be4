"""Files, sockets and disks on the real kernel, against known amounts, /proc/diskstats and fio."""
import contextlib
import os
import shutil
import subprocess

import harness
from harness import each, equal, row, rows
from kernel import SOURCES, each_source, observe

IO = harness.workload("io")


def moved(report, path):
    files = rows(report, "files", path=str(path))
    return tuple(sum(f[key] for f in files) for key in ("read_bytes", "reads", "write_bytes", "writes"))


def test_the_whole_family_is_exact_by_path():
    with harness.scratch() as folder:
        report, ports = observe("bpf", IO, "family", cwd=folder)
    equal(moved(report, folder / "naïve café.txt"), (255, 8, 8192 + 30, 5))
    equal(moved(report, folder / "copy"), (0, 0, 32 + 64 + 128, 3))
    row(report, "files", kind="pipe", read_bytes=128, write_bytes=128)
    for name in ("eventfd", "timerfd"):
        equal(moved(report, f"anon_inode:[{name}]"), (8, 1, 0, 0), name)
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    equal(moved(report, f"udp {at['udp_from']} -> {at['udp_to']}"), (0, 0, 31, 4))
    equal(moved(report, f"udp {at['udp_to']}"), (31, 4, 0, 0))
    equal(moved(report, f"tcp {at['tcp_from']} -> {at['tcp_to']}"), (0, 0, 300, 1))
    equal(moved(report, f"tcp {at['tcp_to']} -> {at['tcp_from']}"), (300, 1, 0, 0))
    equal((moved(report, "unix -> door"), moved(report, "unix door")), ((0, 0, 70, 1), (70, 1, 0, 0)))
    process = row(report, "processes")
    for key in ("read_bytes", "write_bytes"):
        equal(process[key], sum(f[key] for f in report["tables"]["files"]), key)
    named = row(report, "files", path=str(folder / "naïve café.txt"))
    assert named["kind"] == "file" and named["total_ns"] > row(report, "syscalls", name="fsync")["total_ns"]


@each_source
def test_paths_follow_dup_reuse_rename_and_fork(source):
    with harness.scratch() as folder:
        report, _ = observe(source, IO, "paths", cwd=folder,
                            prefix=("sh", "-c", 'exec "$@" 9>early', "sh"))
    expected = {"original": 11, "same-fd": 12, "target": 13, "renamed": 14, "folder/inner": 15,
                "moved/inner": 16 + 17, "early": 18, **{f"brief-{i}": i for i in range(1, 21)}}
    found = {name: moved(report, folder / name)[2] for name in expected}
    if source == "bpf":
        equal(found, expected)
    else:
        # Perf names a file as it is called a moment later, if it is still open, and never wrongly.
        later = {**expected, "renamed": 13 + 14, "moved/inner": 15 + 16 + 17}
        assert all(found[name] in (0, expected[name], later[name]) for name in expected), found
    equal(sum(p["write_bytes"] for p in report["tables"]["processes"]), sum(expected.values()))


def test_a_flood_of_files_is_folded_and_still_adds_up():
    with harness.scratch("/dev/shm") as folder:
        report, _ = observe("bpf", IO, "many", 30000, cwd=folder, options=("--buffer-size=64M",))
    files = report["tables"]["files"]
    assert len(files) <= 4100
    equal(sum(f["write_bytes"] for f in files), 30000 + 65536)
    equal(moved(report, folder / "busy")[2], 65536)
    assert "folded" in max(files, key=lambda f: f["writes"])["path"]


@contextlib.contextmanager
def loop_device():
    harness.need_root()
    with harness.scratch("/dev/shm") as folder:
        (folder / "disk").write_bytes(bytes(16 << 20))
        path = subprocess.check_output(["losetup", "--find", "--show", folder / "disk"], text=True).strip()
        try:
            # udev reads each new device.
            if shutil.which("udevadm"):
                subprocess.run(["udevadm", "settle"], check=False)
            yield path, os.path.basename(path)
        finally:
            subprocess.run(["losetup", "--detach", path], check=True)


def diskstats(name):
    with open("/proc/diskstats", encoding="ascii") as lines:
        words = next(words for line in lines if (words := line.split())[2] == name)
    return {"reads": int(words[3]), "read_bytes": int(words[5]) * 512, "writes": int(words[7]),
            "write_bytes": int(words[9]) * 512, "flushes": int(words[18])}


@harness.timing_dependent
@each(*((source, syncs) for source in SOURCES for syncs in (0, 1)),
      slow=(("perf", 0), ("perf", 1)))
def test_direct_io_is_its_threads_and_matches_diskstats(case):
    source, syncs = case
    with loop_device() as (path, name):
        before = diskstats(name)
        report, _ = observe(source, IO, "direct", path, 200, syncs)
        after = diskstats(name)
    disk = row(report, "disks", device=name)
    equal({key: disk[key] for key in after}, {key: after[key] - before[key] for key in after})
    assert disk["in_flight"] == 0 and disk["flushes"] >= 200 * syncs
    assert 0 < disk["latency_p50_ns"] <= disk["latency_p99_ns"] <= disk["latency_max_ns"]
    thread = row(report, "threads", comm="direct")
    equal((thread["disk_write_bytes"], thread["disk_read_bytes"]), (200 * 4096, 100 * 8192))
    equal(row(report, "threads", comm="io")["disk_write_bytes"], 0)
    assert rows(report, "waits", comm="direct", reason="disk")


@harness.timing_dependent
@each(*((source, engine) for source in SOURCES for engine in ("sync", "io_uring")),
      slow=(("perf", "sync"), ("perf", "io_uring")))
def test_fio_agrees(case):
    harness.need_programs("fio")
    source, engine = case
    with loop_device() as (path, name):
        report, result = observe(source, "fio", "--name=job", f"--filename={path}", f"--ioengine={engine}",
                                 "--direct=1", "--rw=randrw", "--bs=8k", "--size=2m", "--iodepth=1",
                                 "--output-format=json")
    disk, (job,) = row(report, "disks", device=name), result["jobs"]
    for way in ("read", "write"):
        equal((disk[f"{way}s"], disk[f"{way}_bytes"]), (job[way]["total_ios"], job[way]["io_bytes"]), way)
        if source == "bpf" or engine == "sync":
            equal(sum(p["disk_write_bytes"] for p in rows(report, "processes", comm="fio")), job["write"]["io_bytes"])
    if source == "bpf":
        equal(moved(report, path), (job["read"]["io_bytes"], job["read"]["total_ios"],
                                    job["write"]["io_bytes"], job["write"]["total_ios"]))


harness.main()
