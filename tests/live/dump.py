# SPDX-License-Identifier: MIT
"""--dump, on the real kernel."""
import subprocess

import harness
from dump_text import count, parse
from harness import TRACETOP, equal, run, scratch
from kernel import EXACT, each_source


@each_source
def test_a_known_workload(source):
    harness.need_root()
    with scratch() as folder:
        run("--dump", f"--source={source}", *EXACT, "-o", folder / "dump", "--",
            "sh", "-c", 'exec 3>"$0"; dd if=/dev/zero bs=123 count=50 status=none >&3; sleep 0.2; '
            "rmdir /no/such 2>&-; true", folder / "a\x1b[1m\nb")
        lines = parse((folder / "dump").read_text())
    equal({who.split("/")[0] for who, what in lines if "(" in what} - {"tracetop"},
          {"sh", "dd", "sleep", "rmdir"})
    equal(count(lines, r"write\(1.*, 123\) = 123 <\d+\.\d{9}>"), 50)
    equal(count(lines, r"(rmdir|unlinkat)\(.*\) = -2 ENOENT <.*>"), 1)
    equal(count(lines, r"clock_nanosleep\(.*\) = 0 <(0\.[2-9]|[1-9]\d*\.\d)\d{8}>"), 1)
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


def test_it_ends_with_its_reader():
    harness.need_root()
    with harness.started(TRACETOP, "--dump", stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.stdout.close()
        process.wait(30)


harness.main()
