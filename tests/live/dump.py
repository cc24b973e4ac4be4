# SPDX-License-Identifier: MIT
"""--dump, with the real binary."""
import re
import shutil
import subprocess

import harness
from harness import TRACETOP, equal, run, scratch

FIXTURE = harness.SOURCE / "tests/data/recording-1"
LINE = re.compile(r"(\d+\.\d{9}) \[(\d{3,}|---)\] (-|idle|.*?/\d+|\S+) +(\S.*)")


def parse(text):
    """Each line's thread and event. It checks that they are in order of time."""
    lines = [LINE.fullmatch(line).groups() for line in text.split("\n")[:-1]]
    times = [int(time.replace(".", "")) for time, _, _, _ in lines]
    assert times == sorted(times), "the lines are out of order"
    return [(who, what) for _, _, who, what in lines]


def count(lines, pattern):
    return sum(bool(re.fullmatch(pattern, what)) for _, what in lines)


def test_a_recording_in_full():
    lines = parse(run("--dump", FIXTURE).stdout)
    for line in (
            ("-", "sched_waking shop/100 cpu=0"),
            ("backup/200", "sched_switch runnable -> shop/100"),
            ("shop/100", "block_rq_issue sda read sector=64 bytes=4096"),
            ("-", "irq_handler_entry 31 ahci"),
            ("shop/100", "read(3</data/orders>, 0, 4096) = 4096 <0.014000000>"),
            ("backup/200", "sched_process_fork backup/201"),
            ("gzip/201", "getpid() = 201 <0.000001000>"),
            ("gzip/201", "sched_switch dead -> idle"),
            ("-", "lost events=11"),
            ("shop/100", "counter shop:orders value=42")):
        assert line in lines, f"{line} is missing"
    equal(count(lines, 'shop:order id=-7 item="tea" price=2.5 .*'), 1)


def test_a_selection():
    lines = parse(run("--dump", "--comm=gzip", FIXTURE).stdout)
    equal(count(lines, r"getpid\(.*"), 1)
    equal({who for who, what in lines if not what.startswith("lost")} - {"backup/201"}, {"gzip/201"})


def test_an_lttng_trace_has_what_babeltrace_prints():
    trace = harness.need_traces() / "guest-6.1"
    if not shutil.which("babeltrace2"):
        raise harness.Skip("needs babeltrace2")
    printed = subprocess.run(["babeltrace2", trace], capture_output=True, text=True,
                             errors="replace", check=True).stdout
    lines = parse(run("--dump", trace).stdout)
    for name, pattern in (("sched_switch", "sched_switch .*"), ("syscall_exit_read", r"read\(.*"),
                          ("syscall_exit_openat", r"openat\(.*"),
                          ("sched_process_free", "sched_process_free comm=.*")):
        assert count(lines, pattern) > 0
        equal(count(lines, pattern), printed.count(f" {name}: "), name)


@harness.each("bpf", "perf")
def test_a_known_workload(source):
    harness.need_root()
    with scratch() as folder:
        run("--dump", f"--source={source}", "--max-overhead=100", "-o", folder / "dump", "--",
            "sh", "-c", 'exec 3>"$0"; dd if=/dev/zero bs=123 count=50 status=none >&3; sleep 0.2; '
            "rmdir /no/such 2>&-; true", folder / "a\x1b[1m\nb")
        lines = parse((folder / "dump").read_text())
    equal({who.split("/")[0] for who, what in lines if "(" in what} - {"tracetop"},
          {"sh", "dd", "sleep", "rmdir"})
    equal(count(lines, r"write\(1.*, 123\) = 123 <0\.\d{9}>"), 50)
    equal(count(lines, r"(rmdir|unlinkat)\(.*\) = -2 ENOENT <.*>"), 1)
    equal(count(lines, r"clock_nanosleep\(.*\) = 0 <0\.[2-9]\d{8}>"), 1)
    equal(count(lines, r"exit_group\(0\) = \?"), 3)
    assert any(who.startswith("sleep/") and what.startswith("sched_switch sleeping ->")
               for who, what in lines)
    if source == "bpf":
        equal(count(lines, rf"write\(1<{folder}/a\\x1b\[1m\\(n|x0a)b>.*"), 50)


def test_it_does_not_feed_on_its_own_writes():
    harness.need_root()
    with scratch() as folder, harness.started(TRACETOP, "--dump", "-d", "100ms", "-n", 5,
                                              "-o", folder / "dump") as process:
        equal(process.wait(), 0, "the exit status")
        lines = parse((folder / "dump").read_text())
    assert lines
    equal([what for who, what in lines if who.endswith(f"/{process.pid}") and "(" in what], [])


def test_a_full_disk_is_an_error():
    assert "No space left" in run("--dump", "-o", "/dev/full", FIXTURE, status=1).stderr


def test_it_ends_with_its_reader():
    harness.need_root()
    with harness.started(TRACETOP, "--dump", stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.stdout.close()
        process.wait(30)


harness.main()
