"""Command lines, users, starts and memory, against /proc."""
import contextlib
import csv
import io
import os
import pathlib
import pwd
import re
import subprocess
import sys
import time

import harness
import incidents
import kernel
import terminal
from harness import equal

MIB = 1 << 20
UNNAMED_UID = 54321
# It does one step for each line that it is sent, and answers when that is done.
STEPS = """import os, sys
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""


@contextlib.contextmanager
def stepped(*args):
    with harness.started(sys.executable, "-c", STEPS, *args, stdin=subprocess.PIPE) as process:
        def step(code):
            print(code, file=process.stdin, flush=True)
            equal(process.stdout.readline(), "\n", f"the answer to {code}")

        step("pass")
        yield process.pid, step


def kilobytes(path, *keys):
    text = pathlib.Path(path).read_text(encoding="utf-8")
    return 1024 * sum(int(re.search(rf"^{key}:\s+(\d+)", text, re.M)[1]) for key in keys)


def memory_of(pid):
    status = f"/proc/{pid}/status"
    return {"rss_bytes": kilobytes(status, "VmRSS"), "swap_bytes": kilobytes(status, "VmSwap"),
            "virtual_bytes": kilobytes(status, "VmSize"),
            "shared_bytes": kilobytes(status, "RssFile", "RssShmem")}


def wait_for_memory(watch, pid):
    """/proc is read anew each time, since the kernel can take pages from a sleeping process."""
    return watch.until(lambda report: harness.rows(report, "processes", pid=pid, **memory_of(pid)),
                       "the memory that /proc gives", since=len(watch.reports))[0]


@kernel.each_source
def test_the_columns_are_those_of_proc(source):
    harness.need_root()
    before_ns = time.monotonic_ns()
    with stepped("an argument") as (pid, step):
        after_ns = time.monotonic_ns()
        with incidents.watching(f"--source={source}", tables="processes,threads") as watch:
            arguments = pathlib.Path(f"/proc/{pid}/cmdline").read_text(encoding="utf-8")
            row = watch.row("processes", pid=pid, user="root", uid=0, ppid=os.getpid(),
                            cmdline=arguments.rstrip("\0").replace("\0", " "))
            assert before_ns - 20_000_000 <= row["start_ns"] <= after_ns + 20_000_000, row

            step(f"held = b'x' * {200 * MIB}")
            row = wait_for_memory(watch, pid)
            assert row["rss_bytes"] > 200 * MIB, row
            harness.near(row["memory_percent"],
                         100 * row["rss_bytes"] / kilobytes("/proc/meminfo", "MemTotal"), 0.01)
            run_ns = int(pathlib.Path(f"/proc/{pid}/schedstat").read_text(encoding="utf-8").split()[0])
            watch.row("processes", pid=pid, cpu_time_ns=run_ns)

            step("del held")
            row = wait_for_memory(watch, pid)
            assert row["rss_bytes"] < 100 * MIB < row["peak_rss_bytes"], row

            step("os.seteuid(65534)")
            watch.row("threads", tid=pid, uid=65534, user=pwd.getpwuid(65534).pw_name)


def test_a_title_that_is_set_later():
    harness.need_programs("perl")
    with incidents.watching(tables="processes") as watch, harness.started(
            "perl", "-e", "while (<STDIN>) { chomp; $0 = $_ }", stdin=subprocess.PIPE) as process:
        for title in "db: shop UPDATE waiting", "db: idle":
            print(title, file=process.stdin, flush=True)
            watch.row("processes", pid=process.pid, cmdline=title)


def test_processes_that_live_for_a_millisecond_also_in_a_recording():
    harness.need_root()
    with harness.scratch() as folder:
        live, _ = harness.summary(*kernel.EXACT, f"--record={folder / 'trace'}", "--", "sh", "-c",
                                  "for n in 1 2 3 4 5 6 7 8; do /bin/true tt-marker $n; done")
        replayed, _ = harness.summary(folder / "trace")
    for report in live, replayed:
        found = [row for row in report["tables"]["processes"] if "true tt-marker" in (row["cmdline"] or "")
                 and row["comm"] == "true"]
        equal(sorted(row["cmdline"] for row in found), [f"/bin/true tt-marker {n}" for n in range(1, 9)])
        equal({row["user"] for row in found}, {"root"}, "their users")


def test_a_hostile_command_line_stays_text_in_every_format():
    harness.need_root()
    hostile = 'tt-hostile\033[2J\n"%n,\\'
    with harness.scratch() as folder:
        report, _ = harness.summary(*kernel.EXACT, f"--record={folder / 'trace'}", "--", "/bin/true",
                                    hostile, os.fsdecode(b"\xff"), "x" * 100_000)
        cmdline = harness.row(report, "processes", comm="true")["cmdline"]
        assert cmdline.startswith(f"/bin/true {hostile} ") and cmdline.endswith("xx..."), cmdline[:80]
        assert 4000 < len(cmdline) < 4200, len(cmdline)

        def printed(kind, table):
            return harness.run("--summary", "-f", kind, "-T", table, "--comm=true", folder / "trace").stdout

        escaped = r'/bin/true tt-hostile\x1b[2J\x0a"%n,\ \xff xxx'
        assert any(row["cmdline"].startswith(escaped)
                   for row in csv.DictReader(io.StringIO(printed("csv", "processes"))))
        text = printed("text", "exits")
        assert escaped[:27] in text and "\033" not in text, text
        metrics = harness.run("-f", "prometheus", "--comm=true", folder / "trace").stdout
        assert "tracetop_" in metrics and "tt-hostile" not in metrics


def test_user_selects_the_processes_of_that_user():
    harness.need_root()
    with stepped() as (pid, step), stepped() as (other, _):
        step(f"os.setuid({UNNAMED_UID})")
        with terminal.tracetop("-d", "0.2", f"--user={UNNAMED_UID}") as screen:
            screen.wait(rf" {pid} {UNNAMED_UID} ")
            assert not re.search(rf"^ +({other}|\d+ root) ", screen.text(), re.M), screen.text()
            screen.quit()


def test_the_header_is_that_of_proc():
    harness.need_root()
    total = kilobytes("/proc/meminfo", "MemTotal")

    def agrees(text):
        shown = re.search(r"^ load (\S+ \S+ \S+)  mem (\d+)% of ([\d.]+)([MGT])  swap .* up ", text, re.M)
        used = 100 - 100 * kilobytes("/proc/meminfo", "MemAvailable") / total
        return (shown and pathlib.Path("/proc/loadavg").read_text(encoding="utf-8").startswith(shown[1])
                and abs(int(shown[2]) - used) < 2
                and abs(float(shown[3]) * 1024 ** " KMGT".index(shown[4]) / total - 1) < 0.06)

    with terminal.tracetop("-d", "0.2", "-p", os.getpid(), size=(180, 24)) as screen:
        screen.until(agrees, "the load and memory of /proc")
        screen.quit()


harness.main()
