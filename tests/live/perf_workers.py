"""The perf source's capture thread only reads rings: /proc and sysfs are its workers' job."""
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


@harness.slow
def test_syscalls_are_shed_while_nobody_reads_the_dump():
    harness.need_root()
    with harness.scratch() as folder, open(folder / "errors", "w", encoding="utf-8") as errors, \
            harness.started(harness.TRACETOP, "--source=perf", "--dump", "--max-overhead=20",
                            stderr=errors) as tracetop:
        tracetop.stdout.readline()
        probes = lambda: sum("perf_event" in str(fd.resolve()) for fd in
                             pathlib.Path(f"/proc/{tracetop.pid}/fd").iterdir())
        attached = probes()
        with harness.started("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=30M",
                             stderr=subprocess.DEVNULL):
            wait_for(lambda: probes() < attached, "the syscall probes to go", timeout=15)


harness.main()
