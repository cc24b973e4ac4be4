"""The perf source's capture thread only reads rings: /proc and sysfs are its workers' job."""
import contextlib
import os
import pathlib
import subprocess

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


def perf_events_of(pid):
    count = 0
    for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(fd)
    return count


@harness.slow
def test_syscalls_are_shed_while_nobody_reads_the_dump():
    """A retry during a storm lasts only milliseconds, so each state is awaited while it is stable."""
    def has_syscall_probes():
        counts.append(perf_events_of(tracetop.pid))
        return counts[-1] == min(counts) + 2 * os.sysconf("SC_NPROCESSORS_ONLN")

    harness.need_root()
    counts = []
    with harness.started(harness.TRACETOP, "--source=perf", "--dump", "--max-overhead=10") as tracetop:
        tracetop.stdout.readline()
        # Twice as many scheduler events as the source buffers, so that it stops decoding.
        with harness.on_one_cpu(), harness.started("cat", stdin=subprocess.PIPE) as echo:
            for trip in range(140000):
                os.write(echo.stdin.fileno(), b"x")
                os.read(echo.stdout.fileno(), 1)
                if trip % 5000 == 0:
                    has_syscall_probes()
        wait_for(has_syscall_probes, "the syscall probes to return", timeout=60)
        with harness.started("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200M", "status=none"):
            wait_for(lambda: not has_syscall_probes(), "the syscall probes to go")


harness.main()
