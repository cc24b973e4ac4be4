"""The perf source's capture thread only reads rings: /proc and sysfs are its workers' job."""
import os
import pathlib

import harness
from apps import observing
from harness import equal, wait_for

OPENS = ("openat", "statx", "readlink", "readlinkat", "getdents64", "perf_event_open")


@harness.slow
def test_the_capture_thread_opens_no_file():
    """The BPF source watches a tracetop that follows a shell's files with the perf source."""
    harness.need_root()
    with observing("--source=perf", "--max-overhead=100", "-e", "signal:signal_generate") as observer:
        threads = pathlib.Path(f"/proc/{observer.process.pid}/task")
        names = {int(thread.name): (thread / "comm").read_text().strip() for thread in threads.iterdir()}
        (capture,) = [tid for tid, name in names.items() if name == "tracetop-ingest"]
        (report,), _ = harness.reports(
            "--source=bpf", "--summary", "--max-overhead=100", "-T", "syscalls", "-p", capture, "--",
            "sh", "-c", "exec 3</etc/passwd; read line <&3; sleep 0.3")
    calls = {row["name"] for row in harness.rows(report, "syscalls", pid=observer.process.pid)}
    assert "ppoll" in calls, calls
    equal(calls.intersection(OPENS), set(), "its calls on paths")


def test_with_syscalls_off_what_only_they_give_is_unknown():
    harness.need_root()
    report, _ = harness.summary("--source=perf", "--syscalls=off", "--", "dd", "if=/dev/zero", "of=/dev/null",
                                "bs=1", "count=1000", "status=none")
    dd = harness.row(report, "processes", comm="dd")
    assert dd["run_ns"] > 0, dd
    equal((report["tables"]["syscalls"], dd["syscalls"], dd["write_bytes"]), ([], None, None))


@harness.slow
def test_syscalls_are_shed_again_while_nobody_reads_the_dump():
    """The first time may come from events that were still decoded, but the one after a retry cannot."""
    def shed_twice():
        fds = pathlib.Path(f"/proc/{tracetop.pid}/fd").iterdir()
        counts.append(sum("perf_event" in os.path.realpath(fd) for fd in fds))
        attached = [count == max(counts) for count in counts]
        return sum(before and not after for before, after in zip(attached, attached[1:])) >= 2

    harness.need_root()
    counts = []
    with harness.started(harness.TRACETOP, "--source=perf", "--dump", "--max-overhead=10") as tracetop:
        tracetop.stdout.readline()
        with harness.started("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200M", "status=none"):
            wait_for(shed_twice, "the syscall probes to go, return and go again")


harness.main()
