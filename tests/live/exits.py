# SPDX-License-Identifier: MIT
"""The errors, exits and longest tables, against what the workloads did and their parents saw."""
import json
import re
import signal
import subprocess
import sys

import harness
import terminal
from harness import MS, equal, row, run, scratch
from kernel import EXACT, each_source

FAILING = """
import os, socket
ends = socket.socketpair()
ends[0].setblocking(False)
for call, count in (lambda: os.chdir("/no/such/a\\x1bb"), 7), (lambda: ends[0].recv(1), 11):
    for _ in range(count):
        try:
            call()
        except OSError:
            pass
print(os.getpid())
"""
ENDING = """
import json, os, resource, signal, subprocess, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def fork(work):
    if not (pid := os.fork()):
        work()
    return pid
def exit_in_a_thread():
    threading.Thread(target=os._exit, args=(9,)).start()
    signal.pause()
pids = {"thread": fork(exit_in_a_thread), "abort": fork(os.abort),
        "fault": fork(lambda: __import__("ctypes").string_at(0)), "killed": fork(signal.pause),
        "missing": os.spawnlp(os.P_NOWAIT, "cat", "cat", "/no/such/file"),
        "fine": os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "0.2")}
pids["killer"] = fork(lambda: (os.kill(pids["killed"], signal.SIGTERM), os._exit(0)))
print(json.dumps({name: (pid, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                  for name, pid in pids.items()} | {"parent": (os.getpid(), 0)}))
"""
REPLAYED = ("ppid", "cmdline", "ending", "killed_by_pid", "last_error")
# Each of the first two waits for the other to be running.
MAKEFILE = """
all: left right
\tsleep 0.4
left:
\ttee meeting </dev/null
right:
\tcat meeting
"""


@each_source
def test_errors_by_errno(source):
    harness.need_root()
    report, printed = harness.summary(f"--source={source}", *EXACT, "--", sys.executable, "-c", FAILING)
    failed = row(report, "errors", pid=int(printed), name="chdir")
    equal([failed[key] for key in ("errno", "count", "failures", "ordinary")], ["ENOENT", 7, 7, 0])
    equal(failed["path"], "/no/such/a\x1bb" if source == "bpf" else None)
    empty = row(report, "errors", pid=int(printed), name="recvfrom")
    equal([empty[key] for key in ("errno", "count", "failures", "ordinary")], ["EAGAIN", 11, 0, 11])
    calls = row(report, "syscalls", pid=int(printed), name="recvfrom")
    equal((calls["errors"], calls["failures"]), (11, 0))


@harness.each("on", "off")
def test_how_processes_ended(syscalls):
    harness.need_root()
    with scratch() as folder:
        recording = [f"--record={folder}/recording"] if syscalls == "on" else []
        report, printed = harness.summary("--source=bpf", f"--syscalls={syscalls}", "--buffer-size=32M",
                                          *recording, "--", sys.executable, "-c", ENDING)
        if recording:
            replayed, _ = harness.summary(folder / "recording")
            for live in report["tables"]["exits"]:
                again = row(replayed, "exits", pid=live["pid"], start_ns=live["start_ns"])
                equal([again[key] for key in REPLAYED], [live[key] for key in REPLAYED])
    seen = json.loads(printed)
    exits = {name: row(report, "exits", pid=pid) for name, (pid, _) in seen.items()}
    for name, (_, code) in seen.items():
        equal((exits[name]["status"], exits[name]["signal"]),
              (code, None) if code >= 0 else (None, signal.Signals(-code).name), name)
        assert name == "parent" or exits[name]["ppid"] == seen["parent"][0], exits[name]
    equal([exits[name]["killed_by_pid"] for name in ("killed", "abort", "fault", "fine")],
          [seen["killer"][0], seen["abort"][0], None, None])
    equal(exits["missing"]["cmdline"], "cat /no/such/file")
    equal(exits["missing"]["last_error"], "openat ENOENT /no/such/file" if syscalls == "on" else None)
    assert 200 * MS <= exits["fine"]["duration_ns"] <= report["end_ns"] - report["start_ns"], exits
    equal([r["ending"] == "ok" for r in report["tables"]["exits"]], [False] * 5 + [True] * 3)


def test_the_summary_of_a_build():
    harness.need_root()
    harness.need_programs("make")
    with scratch() as folder:
        (folder / "Makefile").write_text(MAKEFILE)
        subprocess.run(["mkfifo", folder / "meeting"], check=True)
        build = ("--source=bpf", "--buffer-size=32M", "--", "env", "MAKEFLAGS=", "make", "-sj2", "-C", folder)
        report, _ = harness.summary(*build)
        text = run("--summary", *build).stdout
    longest = report["tables"]["longest"]
    assert row(report, "longest", comm="make")["duration_ns"] >= 400 * MS
    equal([r["duration_ns"] for r in longest], sorted((r["duration_ns"] for r in longest), reverse=True))
    last, reader = row(report, "longest", cmdline="sleep 0.4"), row(report, "longest", comm="cat")
    assert 400 * MS <= last["alone_ns"] <= last["duration_ns"], last
    assert reader["start_ns"] < last["alone_start_ns"] and reader["alone_ns"] < reader["duration_ns"], reader
    assert re.search(r"^longest\n.*ALONE.*\n(.*\n)*.* ok +sleep 0\.4$", text, re.M), text


def test_the_exits_view():
    harness.need_root()
    with terminal.tracetop("--source=bpf", "--syscalls=on", "-d", "200ms", "--", "sh", "-c",
                           "while :; do cat /no/such 2>/dev/null; sleep 0.05; done", size=(140, 30)) as screen:
        screen.wait(r"\bcat\b|\bsh\b")
        screen.keys("X")
        screen.wait(r"status 1 .* cat /no/such +openat ENOENT /no/such")
        screen.wait(r"openat +ENOENT")


harness.main()
