# SPDX-License-Identifier: MIT
"""Growth, faults and the machine's memory, against /proc. Shortages are tested in the guest."""
import os
import pathlib
import re

import harness
import incidents
import memory_use
import terminal
from harness import equal, near
from memory_use import MIB


def proc_bytes(path, key):
    return int(re.search(rf"^{key}:\s*(\d+) kB", pathlib.Path(path).read_text(), re.M)[1]) << 10


def test_growth_follows_the_resident_size():
    def growth():
        return sum(row["growth_bytes"] or 0 for row in watch.rows("processes", pid=user.pid))

    with memory_use.started() as user, incidents.watching(tables="findings,processes,memory") as watch:
        watch.until(lambda report: harness.row(report, "processes", pid=user.pid)["rss_bytes"], "its size")
        first = proc_bytes(f"/proc/{user.pid}/status", "VmRSS")
        for command, expected in ("grow 64", 64 * MIB), ("shrink", 0):
            user.do(command)
            grown = proc_bytes(f"/proc/{user.pid}/status", "VmRSS") - first
            near(grown, expected, 16 * MIB, "the workload's growth")
            watch.until(lambda _, wanted=grown: abs(growth() - wanted) < 2 * MIB,
                        f"a growth of {grown}", since=len(watch.reports))
        machine = watch.rows("memory")[-1]
    equal(machine["total_bytes"], proc_bytes("/proc/meminfo", "MemTotal"))
    assert 0 < machine["available_bytes"] < machine["total_bytes"], machine
    equal([row for row in watch.rows("findings") if row["kind"] in ("thrashing", "oom-kill")], [])


def test_faults_on_a_file_that_is_not_cached():
    harness.need_root()
    with harness.scratch(harness.BUILD) as folder, open(folder / "data", "wb") as data:
        data.write(os.urandom(16 * MIB))
        os.fdatasync(data)
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with incidents.watching(tables="processes,memory") as watch, memory_use.started() as user:
            user.do(f"map 16 {data.name}")
            user.begin("sweep")
            harness.wait_for(lambda: proc_bytes(f"/proc/{user.pid}/status", "VmRSS") > 12 * MIB, "the faults")
            user.do("")
            user.wait()
            faults = int(pathlib.Path(f"/proc/{user.pid}/stat").read_text().split()[11])
            watch.pass_intervals()
            rows = watch.rows("processes", pid=user.pid)
    sums = {key: sum(row[key] for row in rows)
            for key in ("major_faults", "major_fault_ns", "swap_in_ns", "memory_stall_ns", "blocked_ns")}
    equal(sums["major_faults"], faults, "the major faults")
    equal(sums["swap_in_ns"], 0, "the time in swap-in")
    assert sums["major_fault_ns"] <= min(sums["blocked_ns"], sums["memory_stall_ns"]), sums
    assert sum(row["stalled_ns"] for row in watch.rows("memory")) >= sums["memory_stall_ns"]


def test_the_memory_view():
    harness.need_root()
    with memory_use.started() as user:
        user.do("grow 200")
        with terminal.tracetop("-d", "200ms", "-p", user.pid) as screen:
            screen.wait("memory_use")
            screen.keys("M")
            screen.wait(r"RSS.*GROWTH.*STALLED")
            screen.wait(rf"{user.pid} +memory_use +2\d\dM")


harness.main()
