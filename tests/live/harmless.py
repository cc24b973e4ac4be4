# SPDX-License-Identifier: MIT
"""tracetop must not burden the machine while it is stuck, finished, or short of a resource."""
import contextlib
import json
import os
import pathlib
import re
import subprocess

import harness
import terminal
from harness import TRACETOP, each, equal, run, wait_for
from kernel import each_source


def probes(pid):
    """How many BPF links and perf events the process holds, but for task iterators."""
    count = 0
    for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += bool(re.search("bpf.link|perf_event|bpf-raw-tracepoint", os.readlink(fd)) and
                          "\titer\n" not in pathlib.Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text())
    return count


def waits_in(pid, function):
    return any(function in wchan.read_text() for wchan in pathlib.Path(f"/proc/{pid}/task").glob("*/wchan"))


def syscall_storm():
    return harness.started("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100M", "status=none")


def test_a_dump_that_nobody_reads_still_sheds():
    harness.need_root()
    with harness.started(TRACETOP, "--dump", "--source=bpf", "--max-overhead=5") as tracetop:
        # Few enough syscalls to stay traced, until their lines have filled the pipe.
        wait_for(lambda: [os.getppid() for _ in range(100)] and waits_in(tracetop.pid, "pipe_write"),
                 "a full pipe")
        seen = set()
        with syscall_storm():
            # Another load may have had the probes shed already, so any change will do.
            wait_for(lambda: seen.add(probes(tracetop.pid)) or len(seen) > 1, "the probes to be shed", 60)
        assert waits_in(tracetop.pid, "pipe_write")


def test_nothing_is_attached_until_a_fifo_has_a_reader():
    harness.need_root()
    with harness.scratch() as folder:
        os.mkfifo(folder / "fifo")
        with harness.started(TRACETOP, "-f", "json", "-n", 1, "-d", "50ms", "-o", folder / "fifo") as tracetop:
            wait_for(lambda: waits_in(tracetop.pid, "wait_for_partner") or
                     waits_in(tracetop.pid, "fifo_open"), "tracetop to open the FIFO")
            equal(probes(tracetop.pid), 0, "the number of probes")
            assert json.loads((folder / "fifo").read_text())["tables"]
            equal(tracetop.wait(30), 0, "the exit status")


@each_source
def test_the_probes_go_when_the_command_has_ended(source):
    harness.need_root()
    with harness.scratch() as folder:
        os.mkfifo(folder / "end")
        # Each of perf's rings belongs to a dummy event, and has another for switches and forks.
        ring_events = 2 * os.cpu_count() if source == "perf" else 0
        with terminal.tracetop(f"--source={source}", "--", "cat", folder / "end") as screen:
            screen.wait("q quit")
            screen.keys("2")
            screen.wait("MAX▼")
            assert probes(screen.pid()) > ring_events
            (folder / "end").write_text("")
            screen.wait("ENDED")
            wait_for(lambda: probes(screen.pid()) <= ring_events, "the probes to be detached")
            screen.quit()


def test_a_commands_output_needs_no_room_and_is_bounded():
    harness.need_root()
    script = "echo first; head -c 40000000 /dev/zero; status=$?; echo last; exit $status"
    master, slave = os.openpty()
    with harness.started("prlimit", "--fsize=1000000", TRACETOP, "--", "sh", "-c", script, stdin=slave,
                         stdout=slave, stderr=slave, env={**os.environ, "TERM": "xterm"}) as tracetop:
        os.close(slave)
        printed = bytearray()
        with contextlib.suppress(OSError):
            while part := os.read(master, 1 << 20):
                printed += part
        os.close(master)
        equal(tracetop.wait(30), 0, "the exit status")
    left_out = int(re.search(rb"tracetop: (\d+) bytes of the command's output are left out", printed)[1])
    kept = printed[printed.index(b"first\r\n"):printed.index(b"last\r\n")].count(0)
    equal(kept + left_out, 40000000, "the bytes that were kept or left out")
    assert kept < 9 << 20


def test_a_command_that_cannot_start_leaves_no_recording():
    harness.need_root()
    with harness.scratch() as folder:
        script = folder / "script"
        script.write_text("#!/no/such/interpreter\n")
        script.chmod(0o755)
        run("--summary", f"--record={folder / 'r'}", "--", script, status=1)
        equal(list((folder / "r").iterdir()), [])


@each(("n", "nofile", 1, (4, 5, 6, 7, 8, 10, 12, 16, 24, 40)),
      ("d", "data", 1024, (4000, 8000, 12000, 20000, 30000)),
      ("v", "as", 1024, (80000, 90000, 100000, 110000, 130000)))
@harness.slow
def test_a_limit_is_named_or_does_no_harm(case):
    harness.need_root()
    letter, resource, unit, values = case
    for value in values:
        done = subprocess.run(["prlimit", "--core=0", f"--{resource}={value * unit}", TRACETOP, "-b", "-n1",
                               "-d50ms", "-Tall"], capture_output=True, text=True, timeout=60, check=False)
        what = f"ulimit -{letter} {value} gives status {done.returncode}: {done.stderr}"
        if "error while loading shared libraries" not in done.stderr:
            assert done.returncode == 0 or (done.returncode == 1 and f"ulimit -{letter}" in done.stderr), what
            assert not re.search("Bad file descriptor|mount |no BTF", done.stderr), what


harness.main()
