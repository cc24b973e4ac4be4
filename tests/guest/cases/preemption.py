"""Threads that are preempted inside a probe, which makes Linux 7 skip that program on their CPU."""
import os
import shutil
import subprocess

import apps
import guest
import harness
from harness import equal, row

PREEMPTED = harness.workload("preempted")
CAPABILITIES = "+bpf,+perfmon"


def test_the_syscalls_of_a_crowd():
    report, _ = guest.summary("bpf", f"{PREEMPTED} writes 24 2000")
    equal(row(report, "commands", comm="crowd")["write_bytes"], 24 * 2000)


def test_the_disk_requests_of_two_threads():
    """Two threads cannot hold all copies of a probe."""
    before = guest.diskstats("vda")
    report, _ = guest.summary("bpf", f"{PREEMPTED} reads 2 1000 /dev/vda", "--all")
    disk, truth = row(report, "disks", device="vda"), guest.diskstats_since(before, "vda")
    equal(({key: disk[key] for key in truth}, disk["in_flight"]), (truth, 0))
    equal(row(report, "commands", comm="crowd")["disk_read_bytes"], 2 * 1000 * 4096)


def test_a_crowd_loses_no_disk_request_unreported():
    report, _ = harness.summary(*guest.options("bpf"), "--", PREEMPTED, "reads", 8, 200, "/dev/vda",
                                timeout=guest.TIMEOUT_S)
    missing = 8 * 200 - row(report, "commands", comm="crowd")["disk_read_bytes"] // 4096
    assert missing == 0 or (missing > 0 and report["lost_events"]), (missing, report["lost_events"])


def test_each_rename_comes_once():
    """Two threads cannot hold all copies of the probe, and only one copy may write an event."""
    done = harness.run(*guest.options("bpf"), "--dump", "--", PREEMPTED, "renames", 2, 4000,
                       timeout=guest.TIMEOUT_S)
    renames = [line for line in done.stdout.splitlines() if " task_rename " in line]
    equal([sum(line.endswith(name) for line in renames) for name in ("crowd-even", "crowd-odd")],
          [4000, 4000])


def watch_without_root(*load):
    """Such a user cannot open perf events here, so the syscall probes rest on their backups."""
    command = (*apps.NOBODY, f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}",
               shutil.copy(harness.TRACETOP, "/tmp"))
    with apps.observing(*guest.options("bpf"), "-d", "500ms", "-p", os.getpid(), command=command,
                        tables="commands") as observer:
        subprocess.run([PREEMPTED, *map(str, load)], check=True)
    return (sum(found["write_bytes"] for found in observer.rows("commands", comm="crowd")),
            sum(report["lost_events"] for report in observer.reports))


def test_without_root_two_threads_are_exact():
    equal(watch_without_root("writes", 2, 12000), (2 * 12000, 0))


def test_without_root_a_crowd_loses_no_write_uncounted():
    written, lost = watch_without_root("writes", 24, 2000)
    assert 0 <= 24 * 2000 - written <= lost, (written, lost)
