"""Shortages of memory, against the guest kernel's memory.events, memory.stat and /proc/vmstat."""
import contextlib
import pathlib
import signal
import subprocess
import tempfile

import guest
import harness
import incidents
import memory_use
from harness import equal, near
from memory_use import MIB

ROOT = pathlib.Path("/sys/fs/cgroup")
VMSTAT = pathlib.Path("/proc/vmstat")
SLOW_DISK = "/dev/vdb"


def make_group(parent=ROOT, **limits):
    (parent / "cgroup.subtree_control").write_text("+memory")
    group = pathlib.Path(tempfile.mkdtemp(prefix="memory-", dir=parent))
    for name, value in limits.items():
        (group / f"memory.{name}").write_text(value)
    return group


def path_of(group):
    return f"/{group.relative_to(ROOT)}"


def figure(path, key):
    return int(dict(line.split() for line in path.read_text().splitlines())[key])


def watching():
    return incidents.watching("--source=bpf", "--stacks=off", "--buffer-size=8M", interval="500ms",
                              tables="findings,processes,cgroups,exits,memory")


def total(watch, key, pid):
    return sum(row[key] or 0 for row in watch.rows("processes", pid=pid))


@contextlib.contextmanager
def sysctl(name, value, restored):
    """`restored` is the setting that writing this one resets."""
    folder = pathlib.Path("/proc/sys/vm")
    before = (folder / restored).read_text()
    (folder / name).write_text(value)
    try:
        yield
    finally:
        (folder / restored).write_text(before)


def test_a_kill_at_the_limit_of_a_parent():
    """The kernel kills the largest process, which is not the one that grew."""
    parent = make_group(max="96M")
    first, second = make_group(parent), make_group(parent)
    with memory_use.started(first) as victim, memory_use.started(second) as grower:
        victim.do("grow 64")
        with watching() as watch:
            grower.do("grow 16")
            watch.until(lambda _: total(watch, "growth_bytes", grower.pid) >= 15 * MIB, "the growth")
            watch.pass_intervals()
            group = watch.rows("cgroups", cgroup=path_of(second))[-1]
            near(group["memory_bytes"], int((second / "memory.current").read_text()), MIB)
            equal(group["memory_limit_bytes"], 96 * MIB)
            near(group["memory_limit_percent"],
                 100 * int((parent / "memory.current").read_text()) / (96 * MIB), 2)
            equal(watch.rows("findings", kind="oom-kill"), [])

            grower.begin("grow 24")
            equal(victim.process.wait(), -signal.SIGKILL, "the victim's status")
            watch.finding("oom-kill", pid=victim.pid, cause_pid=grower.pid,
                          says=[f"96 MiB limit of {path_of(parent)};", f"({grower.pid}) had grown"])
            watch.row("exits", pid=victim.pid, signal="SIGKILL", killed_by_pid=None)
            watch.pass_intervals()
    equal(len(watch.rows("findings", kind="oom-kill")), figure(parent / "memory.events", "oom_kill"))


def test_a_kill_when_the_machine_runs_out():
    before = figure(VMSTAT, "oom_kill")
    with watching() as watch, memory_use.started() as hog:
        pathlib.Path(f"/proc/{hog.pid}/oom_score_adj").write_text("1000")
        hog.do("grow 8")
        # This runs the OOM killer for the whole machine, without the minutes of filling it.
        pathlib.Path("/proc/sysrq-trigger").write_text("f")
        equal(hog.process.wait(), -signal.SIGKILL, "the victim's status")
        watch.finding("oom-kill", pid=hog.pid, says=["the machine ran out"])
    equal(figure(VMSTAT, "oom_kill"), before + 1)


def test_thrashing_in_swap():
    group = make_group(max="8M")
    guest.shell(f"mkswap {SLOW_DISK}; swapon {SLOW_DISK}")
    try:
        with memory_use.started(group) as user:
            # While all its pages are being written to the slow disk, the kernel would kill it.
            pathlib.Path(f"/proc/{user.pid}/oom_score_adj").write_text("-1000")
            user.do("grow 12")
            with watching() as watch:
                faults, read = figure(group / "memory.stat", "pgmajfault"), figure(VMSTAT, "pswpin")
                user.begin("sweep")
                watch.finding("thrashing", pid=user.pid, says=["from swap", path_of(group), "8 MiB"])
                user.do("")
                user.wait()
                watch.pass_intervals()
                faults = figure(group / "memory.stat", "pgmajfault") - faults
    finally:
        guest.shell(f"swapoff {SLOW_DISK}")
    assert figure(VMSTAT, "pswpin") > read
    near(total(watch, "major_faults", user.pid), faults, faults / 10, "the major faults")
    assert 0 < total(watch, "swap_in_ns", user.pid) <= total(watch, "major_fault_ns", user.pid)
    assert total(watch, "major_fault_ns", user.pid) <= total(watch, "blocked_ns", user.pid)
    assert any(row["swap_bytes"] >= 3 * MIB for row in watch.rows("processes", pid=user.pid))
    assert any(row["swap_used_bytes"] >= 3 * MIB for row in watch.rows("memory"))


def test_the_first_faults_on_a_file_are_no_thrashing():
    with watching() as watch, memory_use.started(make_group()) as user:
        user.do(f"map 12 {SLOW_DISK}")
        user.begin("sweep")
        watch.until(lambda report: harness.row(report, "processes", pid=user.pid)["rss_bytes"] > 8 * MIB,
                    "most of the file to be resident", since=len(watch.reports) + 1)
        watch.pass_intervals()
    assert total(watch, "major_fault_ns", user.pid) > 0
    equal(total(watch, "swap_in_ns", user.pid), 0, "the time in swap-in")
    equal(watch.rows("findings", kind="thrashing"), [])


def test_held_back_by_memory_high():
    group = make_group(high="8M")
    with watching() as watch, memory_use.started(group) as user:
        user.begin("grow 64")
        watch.finding("thrashing", pid=user.pid, says=["by memory.high", path_of(group), "is 8 MiB"])
        assert watch.row("cgroups", cgroup=path_of(group), memory_high_bytes=8 * MIB)
    assert figure(group / "memory.events", "high") > 0
    assert 0 < total(watch, "memory_high_ns", user.pid) <= total(watch, "blocked_ns", user.pid)


def test_a_writer_is_held_back_by_dirty_pages():
    with sysctl("dirty_bytes", str(4 * MIB), "dirty_ratio"), watching() as watch:
        before = figure(VMSTAT, "nr_dirtied")
        with harness.started("dd", "if=/dev/zero", f"of={SLOW_DISK}", "bs=64K",
                             stderr=subprocess.DEVNULL) as writer:
            watch.finding("dirty-throttle", pid=writer.pid, cause_pid=writer.pid)
        watch.row("exits", pid=writer.pid)
        dirtied = (figure(VMSTAT, "nr_dirtied") - before) * 4096
    near(total(watch, "dirtied_bytes", writer.pid), dirtied, dirtied / 5 + MIB, "the dirtied bytes")
    assert 0 < total(watch, "dirty_throttle_ns", writer.pid) <= total(watch, "blocked_ns", writer.pid)


def test_compaction():
    before = figure(VMSTAT, "compact_migrate_scanned")
    report, _ = guest.summary("bpf", "sleep 0; echo 1 >/proc/sys/vm/compact_memory", "--stacks=off")
    assert figure(VMSTAT, "compact_migrate_scanned") > before
    shell = harness.row(report, "processes", comm="sh")
    assert 0 < shell["compaction_ns"] <= shell["memory_stall_ns"], shell
    equal(harness.row(report, "processes", comm="sleep")["compaction_ns"], 0)
