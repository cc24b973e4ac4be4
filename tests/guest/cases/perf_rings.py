"""Perf rings where the guest's kernel can do more: modules, and a CPU that is gone only briefly."""
import json
import os
import signal

import guest
from harness import equal, rows, workload

LOADS = workload("perf_loads")


def total(observer, table, key, **keys):
    return sum(r[key] for r in observer.rows(table, **keys))


def test_a_module_that_is_loaded_later():
    """It must run before any other case loads ext4."""
    def sync_and_look(report):
        guest.shell("sync /run/disk")
        return rows(report, "events", name=name)

    name = "ext4:ext4_sync_file_enter"
    assert not os.path.exists("/sys/module/ext4")
    with guest.observing("perf", "-e", name) as observer:
        guest.shell("load-drivers ext4; mkfs.ext4 -qF -E nodiscard /dev/vda 16M; "
                    "mkdir /run/disk; mount /dev/vda /run/disk")
        observer.until(sync_and_look, "the module's tracepoint")
        guest.shell("dd if=/dev/zero of=/run/disk/file bs=4k count=9 oflag=sync status=none; "
                    "umount /run/disk")
        guest.wait_until_traced(observer, 0)
    equal(total(observer, "events", "count", comm="dd", name=name), 9)
    equal(observer.rows("events", comm="dd")[-1]["last"]["datasync"], 0)


def test_a_cpu_goes_and_returns_between_two_polls():
    with guest.observing("perf", "--perf-counter=faults", "-e", "signal:signal_generate") as observer:
        observer.process.send_signal(signal.SIGSTOP)
        with guest.offline(2):
            pass
        observer.process.send_signal(signal.SIGCONT)
        guest.wait_until_traced(observer, 2)
        truth = json.loads(guest.shell(f"taskset -c 2 {LOADS} faults 1000"))
        pid = int(guest.shell(f"taskset -c 2 {LOADS} signals 50"))
        guest.wait_until_traced(observer, 2)
    assert any(report["incomplete"] for report in observer.reports), "the CPU ran untraced"
    equal(sum(r["perf"]["faults"] for r in observer.rows("threads", comm="toucher")),
          truth["toucher"]["faults"], "faults")
    equal(total(observer, "syscalls", "calls", pid=pid, name="kill"), 50, "kills")
    equal(total(observer, "events", "count", pid=pid), 51, "signals, with the SIGCHLD")
