# SPDX-License-Identifier: MIT
"""Syscalls that keep failing, and programs that keep dying."""
import contextlib
import socket
import subprocess

import harness
import incidents
from harness import equal

TABLES = "findings,errors,exits"
# It does something until its standard input closes.
REPEATING = """
import os, resource, select, socket, sys, threading
{setup}
print()
while not select.select([0], [], [], {pause})[0]:
    try:
        {call}
    except (OSError, RuntimeError):
        pass
"""


@contextlib.contextmanager
def repeating(call, setup="", pause=0.05):
    with incidents.python(REPEATING.format(setup=setup, call=call, pause=pause), name="client") as client:
        equal(client.process.stdout.readline(), "\n", "the client's first line")
        yield client


def tracing_syscalls():
    return incidents.watching("--syscalls=on", tables=TABLES)


@contextlib.contextmanager
def closed_port():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def test_nginx_runs_out_of_descriptors():
    with incidents.nginx("return 200;") as server, contextlib.ExitStack() as connections:
        (worker,) = harness.wait_for(lambda: incidents.children(server.pid), "the worker")
        with server.connect() as first:
            first.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert first.recv(100)
        subprocess.run(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "prlimit",
                        f"--pid={worker}", "--nofile=20:20"], check=True)
        with tracing_syscalls() as watch:
            for _ in range(30):
                connections.enter_context(server.connect())
            watch.finding("failing-calls", pid=worker,
                          says=["accept4", "EMFILE", f"nginx ({worker})", "limit is 20 open files"])
            assert watch.row("errors", pid=worker, name="accept4", errno="EMFILE")["failures"]


def test_a_full_device():
    with tracing_syscalls() as watch, repeating("os.write(full, b'x')",
                                                "full = os.open('/dev/full', os.O_WRONLY)") as client:
        watch.finding("failing-calls", pid=client.pid, says=["write on /dev/full", "ENOSPC"])


def test_a_refused_fork():
    setup = "resource.setrlimit(resource.RLIMIT_NPROC, (1, 1)); os.setuid(65534)"
    with tracing_syscalls() as watch, repeating("os.fork() or os._exit(0)", setup) as client:
        watch.finding("failing-calls", pid=client.pid, says=["clone", "EAGAIN"])


@harness.each("None", "30")
def test_refused_connections(timeout):
    """With a timeout, Python connects without blocking. Either way it tries less than once an interval."""
    with closed_port() as port, tracing_syscalls() as watch, repeating(
            f"socket.create_connection(('127.0.0.1', {port}), {timeout})", pause=0.3) as client:
        watch.finding("failing-calls", pid=client.pid,
                      says=[f"connect to 127.0.0.1:{port}", "ECONNREFUSED"])


def test_failures_are_found_while_syscalls_are_shed():
    def finding_in_shed_interval(report):
        return "syscalls" in report["shed"] and not harness.rows(report, "syscalls") and harness.rows(
            report, "findings", kind="failing-calls", pid=client.pid)

    setup = "resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))"
    with incidents.watching("--syscalls=auto", "--max-overhead=0.1", tables="findings,syscalls") as watch, \
            harness.started("timeout", incidents.DEADLINE_S, "dd", "if=/dev/zero", "of=/dev/null", "bs=1"), \
            repeating("open('/etc/passwd')", setup, pause=0.005) as client:
        (finding,) = watch.until(finding_in_shed_interval, "the failures with no syscall traced")
    for part in ("openat on /etc/passwd failed at least", "EMFILE", "limit is 3 open files"):
        assert part in finding["text"], finding["text"]


def test_a_crash_loop():
    script = "while :; do sh -c 'kill -SEGV $$'; sleep 0.05; done 2>&-"
    with incidents.watching(tables=TABLES) as watch, \
            harness.started("prlimit", "--core=0", "bash", "-c", script) as supervisor:
        watch.finding("crash-loop", cause_pid=supervisor.pid,
                      says=["sh was started", f"by bash ({supervisor.pid})", "died of SIGSEGV each time"])


def test_a_server_that_cannot_start():
    harness.need_programs("redis-server")
    with harness.scratch() as folder, tracing_syscalls() as watch, harness.started(
            "sh", "-c", f"while :; do redis-server {folder}/lost.conf; sleep 0.05; done",
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as supervisor:
        watch.finding("crash-loop", cause_pid=supervisor.pid,
                      says=["redis-server was started", "status 1", f"{folder}/lost.conf, with ENOENT"])


def test_ordinary_errors_and_exits_raise_nothing():
    """A script that polls, a command that fails on different files, and a socket with nothing to read."""
    script = "for i in 1 2 3 4 5 6 7 8; do cat /no/such/$i; grep -q x /dev/null; yes | head -1; done >/dev/null 2>&1"
    setup = "ends = socket.socketpair(); ends[0].setblocking(False)"
    with tracing_syscalls() as watch, repeating("ends[0].recv(1)", setup, pause=0.005) as client:
        subprocess.run(["sh", "-c", script], check=True)
        watch.row("exits", cmdline="cat /no/such/8", status=1)
        equal(watch.row("errors", pid=client.pid, errno="EAGAIN")["failures"], 0)
        watch.pass_intervals()
    equal(watch.rows("findings", kind="crash-loop") + watch.rows("findings", kind="failing-calls"), [])


harness.main()
