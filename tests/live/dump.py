# SPDX-License-Identifier: MIT
"""--dump, on the real kernel."""
import subprocess
import sys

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


def test_whole_arguments():
    harness.need_root()
    program = r"""if True:
        import os, socket, sys
        os.chdir(sys.argv[1])
        os.close(os.open("a\x1b", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
        os.rename("a\x1b", "b")
        with socket.socket() as closed, socket.socket() as client:
            closed.bind(("127.0.0.1", 0))
            client.connect_ex(closed.getsockname())
            print(closed.getsockname()[1], flush=True)
        os.execv("/bin/true", ["true", "two words"])"""
    with scratch() as folder:
        port = run("--dump", "--source=bpf", *EXACT, "-o", folder / "dump", "--",
                   sys.executable, "-c", program, folder).stdout.strip()
        lines = parse((folder / "dump").read_text())
    for call in (r'openat\(AT_FDCWD, "a\\x1b", O_WRONLY\|O_CREAT\|O_EXCL\|O_CLOEXEC, 0640\) = \d+',
                 r'rename(at)?\(.*"a\\x1b", .*"b"\) = 0',
                 rf"connect\(\d+.*, {{127\.0\.0\.1:{port}}}, 16\) = -111 ECONNREFUSED",
                 r'execve\("/bin/true", \["true", "two words"\], 0x[0-9a-f]+\) = 0'):
        equal(count(lines, call + " <.*>"), 1, f"the count of {call}")
    equal(count(lines, r"socket\(AF_INET, SOCK_STREAM\|SOCK_CLOEXEC, 0\) = \d+ <.*>"), 2)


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
