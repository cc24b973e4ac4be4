"""--dump of a recording and of an LTTng trace."""
import subprocess

import harness
from dump_text import count, parse
from harness import RECORDING, equal, run


def test_a_recording_in_full():
    lines = parse(run("--dump", RECORDING).stdout)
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
    lines = parse(run("--dump", "--comm=gzip", RECORDING).stdout)
    equal(count(lines, r"getpid\(.*"), 1)
    equal({who for who, what in lines if not what.startswith("lost")} - {"backup/201"}, {"gzip/201"})


def test_an_lttng_trace_has_what_babeltrace_prints():
    trace = harness.need_traces() / "guest-6.1"
    harness.need_programs("babeltrace2")
    printed = subprocess.run(["babeltrace2", trace], capture_output=True, text=True,
                             errors="replace", check=True).stdout
    lines = parse(run("--dump", trace).stdout)
    for name, pattern in (("sched_switch", "sched_switch .*"), ("syscall_exit_read", r"read\(.*"),
                          ("syscall_exit_openat", r"openat\(.*"),
                          ("sched_process_free", "sched_process_free comm=.*")):
        assert count(lines, pattern) > 0
        equal(count(lines, pattern), printed.count(f" {name}: "), name)


def test_a_full_disk_is_an_error():
    assert "No space left" in run("--dump", "-o", "/dev/full", RECORDING, status=1).stderr


harness.main()
