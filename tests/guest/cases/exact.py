"""Counts that must be exact on every kernel. One capture for each source serves all the cases."""
import functools
import json
import os
import pathlib
import platform
import re
import signal
import tempfile
import types

import guest
import harness
from guest import KNOWN_COUNTS
from harness import each, equal, row, rows

CALLS, PREEMPTIONS = 4000, 200
WRITERS = ("first", "second")
SCRIPT = f"""
    {KNOWN_COUNTS} contend 1 {CALLS} {PREEMPTIONS}
    {KNOWN_COUNTS} rename new-name
    {KNOWN_COUNTS} kernel-workers
    dd if=/dev/zero of=/dev/vda bs=8K count=30 oflag=direct conv=fsync status=none
    dd if=/dev/vda of=/dev/null bs=4K count=20 iflag=direct status=none"""


def switches_in_proc(tid):
    status = pathlib.Path(f"/proc/{tid}/status").read_text()
    return sum(map(int, re.findall(r"voluntary_ctxt_switches:\s*(\d+)", status)))


@functools.cache
def capture(source):
    """Loss does not fail it, so that each case can say what was miscounted."""
    guest.shell("load-drivers vhost")
    folder, before = tempfile.mkdtemp(), guest.diskstats("vda")
    report, printed = harness.summary(*guest.options(source), "--all", "--", "sh", "-ec", SCRIPT,
                                      cwd=folder, timeout=guest.TIMEOUT_S)
    ids = {name: tid for line in printed.splitlines() for name, tid in json.loads(line).items()}
    switches = {name: switches_in_proc(ids[name]) for name in (*WRITERS, "preempter")}
    for name in *switches, "renamer":
        os.kill(ids[name], signal.SIGKILL)
    return types.SimpleNamespace(report=report, ids=ids, folder=folder, switches=switches,
                                 disk=guest.diskstats_since(before, "vda"))


@each(*guest.SOURCES)
def test_nothing_is_lost(source):
    report = capture(source).report
    equal([report[key] for key in ("source", "lost_events", "incomplete", "shed")],
          [source, 0, False, []])


@each(*guest.SOURCES)
def test_syscalls_and_bytes_under_contention(source):
    run = capture(source)
    for name in WRITERS:
        for call, errors in ("write", 0), ("fchdir", CALLS):
            found = row(run.report, "syscalls", pid=run.ids[name], name=call)
            equal((found["calls"], found["errors"]), (CALLS, errors), f"{call}'s calls and errors")
        file = row(run.report, "files", pid=run.ids[name], path=f"{run.folder}/{name}")
        # The perf source asks /proc for the path, and does not wait long for the answer.
        named = CALLS if source == "bpf" else min(file["writes"], CALLS)
        equal((file["writes"], file["write_bytes"]), (named, 3 * named), "the writes and bytes")


@each(*guest.SOURCES)
def test_context_switches(source):
    run = capture(source)
    assert run.switches["preempter"] > PREEMPTIONS / 2, run.switches
    equal({name: row(run.report, "threads", tid=run.ids[name])["switches"] for name in run.switches},
          run.switches)


@each(*guest.SOURCES)
def test_a_sleeping_thread_is_renamed(source):
    run = capture(source)
    equal([row(run.report, "threads", tid=run.ids[name])["comm"] for name in ("renamer", "renamed")],
          ["renamer", "new-name"])


@each(*guest.SOURCES)
def test_io_uring_and_vhost_workers_have_no_user_time(source):
    threads = rows(capture(source).report, "threads")
    for name in "iou-sqp-|io_uring-sq", "vhost-":
        worker, = (thread for thread in threads if re.match(name, thread["comm"]))
        assert worker["system_ns"] > 0 and worker["user_ns"] == 0, worker


@each(*guest.SOURCES)
def test_disk_requests(source):
    run = capture(source)
    disk = row(run.report, "disks", device="vda")
    equal({key: disk[key] for key in run.disk}, run.disk)
    dd = row(run.report, "commands", comm="dd")
    equal((dd["disk_write_bytes"], dd["disk_read_bytes"], disk["in_flight"]), (30 * 8192, 20 * 4096, 0))


@each(*guest.SOURCES)
def test_an_interrupt_has_one_row(source):
    """On arm64 an IPI passes both irq_handler_entry and ipi_entry."""
    irqs = rows(capture(source).report, "irqs")
    kinds = {r["kind"] for r in irqs if re.match("ipi|reschedule|call_function", r["name"], re.I)}
    equal(kinds, {"hard" if platform.machine() == "aarch64" else "vector"}, f"the IPIs' kinds in {irqs}")
