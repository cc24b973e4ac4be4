"""Stages incidents with real servers on loopback, and asks tracetop for their causes.

    with incidents.redis() as server, incidents.watching() as watch:
        ...  # cause the trouble
        watch.finding("slow-reply", cause_pid=server.pid, says=["redis-server"])

Every server is a descendant of the test, listens on a free port of 127.0.0.1, and is killed when
its block ends.
"""
import contextlib
import dataclasses
import glob
import os
import pathlib
import signal
import socket
import subprocess
import sys
import tempfile
import threading

import apps
import harness
from harness import S

# The findings that say one party holds another up. No healthy program may raise one.
WAIT_KINDS = ("contended-lock", "deadlock", "kernel-lock", "paused", "slow-reply", "unread-data",
              "blocked-write", "stopped", "accept-queue", "slow-connect", "retransmits",
              "dropped-packets", "delayed-ack", "cpu-starved", "unusual-sleep")
DEADLINE_S = 60


class Watch:
    """A running tracetop. Its reports are read as they come, so it never waits for the test."""

    def __init__(self, process, errors):
        self.process, self.errors = process, errors
        self.reports, self.ended = [], False
        self.changed = threading.Condition()
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        try:
            for line in self.process.stdout:
                with self.changed:
                    self.reports.append(harness.parse_report(line))
                    self.changed.notify_all()
        finally:
            with self.changed:
                self.ended = True
                self.changed.notify_all()

    def until(self, condition, what, since=0):
        """The first true result of `condition` for a report, from report number `since` on."""
        seen, found = since, None

        def look():
            nonlocal seen, found
            while not found and seen < len(self.reports):
                found, seen = condition(self.reports[seen]), seen + 1
            return found or self.ended

        with self.changed:
            self.changed.wait_for(look, DEADLINE_S)
        assert found, f"tracetop did not report {what}.\n{self.describe()}"
        return found

    def pass_intervals(self, count=1):
        """Waits until that many whole intervals from now have been reported."""
        self.until(lambda report: True, "further intervals", since=len(self.reports) + count)

    def finding(self, kinds, says=(), threshold_ns=None, since=0, **keys):
        """Waits until one of a report's first three findings names the cause, and returns it.

        `kinds` is a kind or several, `says` are parts of its text, and `keys` are its values.
        With `threshold_ns`, it must have come within 2 s of lasting that long, by tracetop's clock.
        """
        kinds = (kinds,) if isinstance(kinds, str) else kinds

        def find(report):
            return next(((finding, report) for finding in report["tables"]["findings"][:3]
                         if finding["kind"] in kinds and all(part in finding["text"] for part in says)
                         and all(finding[key] == value for key, value in keys.items())), None)

        found, report = self.until(find, f"{' or '.join(kinds)} with {keys} that says {says}", since)
        if threshold_ns is not None:
            late_ns = report["end_ns"] - found["start_ns"] - threshold_ns
            assert late_ns <= 2 * S, f"{found['text']} came {late_ns} ns after its threshold"
        harness.comment(found["text"])
        return found

    def row(self, table, since=0, **keys):
        """Waits for a row with these values."""
        return self.until(lambda report: harness.rows(report, table, **keys), f"{table} with {keys}",
                          since)[0]

    def rows(self, table, **keys):
        """The rows with these values in the reports so far."""
        return [row for report in list(self.reports) for row in harness.rows(report, table, **keys)]

    def notices(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def describe(self):
        texts = dict.fromkeys(f"{row['kind']}: {row['text']}" for row in self.rows("findings"))
        return "\n".join([*list(texts)[-20:], self.notices()])

    def finish(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        self.reader.join()
        harness.equal(self.process.wait(), 0, f"the exit status ({self.notices()})")


@contextlib.contextmanager
def watching(*options, tables="findings,stalls,threads", interval="250ms", prefix=()):
    """A Watch of the test's descendants, in the base tier, that has given its first report."""
    harness.need_root()
    # This table shows steal and untraced switches.
    tables += "" if {"cpus", "all"} & set(tables.split(",")) else ",cpus"
    with tempfile.TemporaryFile() as errors, harness.started(
            *prefix, harness.TRACETOP, "-f", "json", "-d", interval, "-T", tables, "-p", os.getpid(),
            "--syscalls=off", "--buffer-size=32M", *options, stderr=errors) as process:
        watch = Watch(process, errors)
        watch.until(lambda report: True, "at all")
        yield watch
        watch.finish()


@dataclasses.dataclass
class Server:
    process: subprocess.Popen
    port: int
    folder: pathlib.Path

    @property
    def pid(self):
        return self.process.pid

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=DEADLINE_S)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(pid, port):
    """Asks the kernel, since a trial connection would reach the server."""
    tables = "".join(path.read_text() for path in pathlib.Path(f"/proc/{pid}/net").glob("tcp*"))
    return any(fields[1].endswith(f":{port:04X}") and fields[3] == "0A"
               for fields in map(str.split, tables.splitlines()))


@contextlib.contextmanager
def serving(command, port, folder, listens=True, **options):
    """A Server that runs `command` in `folder`. Its standard input and output are pipes."""
    with open(folder / "stderr", "w+", encoding="utf-8") as log, harness.started(
            *command, **{"cwd": folder, "stdin": subprocess.PIPE, "stderr": log, **options}) as process:
        def ready():
            assert process.poll() is None, f"{command} ended: {(folder / 'stderr').read_text()}"
            return is_listening(process.pid, port)

        if listens:
            harness.wait_for(ready, f"{command[0]} to listen", DEADLINE_S)
        yield Server(process, port, folder)


@contextlib.contextmanager
def redis(*options):
    harness.need_programs("redis-server")
    port = free_port()
    with harness.scratch() as folder, serving(
            ("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log",
             "--enable-debug-command", "local", *options), port, folder) as server:
        yield server


@contextlib.contextmanager
def nginx(location, http="", listen=""):
    """One worker, with these directives for `/`, for the http block, and for `listen`."""
    harness.need_programs("nginx")
    port = free_port()
    with harness.scratch() as folder:
        folder.chmod(0o755)
        paths = "".join(f"{name}_temp_path {folder}/{name};"
                        for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(f"""
            daemon off; worker_processes 1; pid {folder}/pid; events {{ }}
            http {{
                access_log off; {paths} {http}
                server {{ listen 127.0.0.1:{port} {listen}; location / {{ {location} }} }}
            }}""")
        with serving(("nginx", "-e", "stderr", "-c", folder / "nginx.conf"), port, folder) as server:
            yield server


def children(pid):
    return [int(child) for path in pathlib.Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def postgres_program(name):
    found = glob.glob(f"/usr/lib/postgresql/*/bin/{name}")
    if not found:
        raise harness.Skip("needs postgresql")
    return max(found)


def postgres_client(server, name="psql"):
    """The start of a command line of psql or pgbench."""
    return (postgres_program(name), "-h", "127.0.0.1", "-p", str(server.port), "-U", "postgres")


@contextlib.contextmanager
def postgres(*options):
    harness.need_root()
    port = free_port()
    with harness.scratch() as folder:
        os.chown(folder, 65534, 65534)
        subprocess.run([*apps.NOBODY, postgres_program("initdb"), "--no-sync", "--no-locale", "-A",
                        "trust", "-U", "postgres", "data"], cwd=folder, check=True, capture_output=True)
        with serving((*apps.NOBODY, postgres_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p",
                      port, "-k", folder, "-F", *options), port, folder) as server:
            try:
                harness.wait_for(lambda: not subprocess.run(
                    [*postgres_client(server, "pg_isready"), "-q"], check=False).returncode,
                    "postgres to start", DEADLINE_S)
                yield server
            finally:
                # Each backend has a process group of its own, so only the server can end them all.
                server.process.send_signal(signal.SIGQUIT)
                server.process.wait()


# The programs below are given a free port as their last argument. With `listens`, the block starts
# once they listen on it.

@contextlib.contextmanager
def program(file, source, command, listens, build=None):
    harness.need_programs((build or command)[0])
    port = free_port()
    with harness.scratch() as folder:
        (folder / file).write_text(source)
        if build:
            subprocess.run(build, cwd=folder, check=True)
        with serving((*command, port), port, folder, listens) as server:
            yield server


def python(source, *args, listens=False, name=None):
    """With a `name`, the process has that as its command."""
    naming = f"open('/proc/self/comm', 'wb', 0).write({name.encode()!r})\n" if name else ""
    return program("main.py", naming + source, (sys.executable, "-u", "main.py", *args), listens)


def node(source, *options, listens=False):
    return program("main.js", source, ("node", *options, "main.js"), listens)


def java(source, *options, listens=False):
    """`source` has the class Main."""
    return program("Main.java", source, ("java", *options, "Main"), listens,
                   ("javac", "-J-XX:TieredStopAtLevel=1", "Main.java"))


def go(source, listens=False):
    harness.need_programs("go")
    cache = f"GOCACHE={harness.BUILD}/tests/go-cache"
    return program("main.go", source, ("./main",), listens,
                   ("env", cache, "CGO_ENABLED=0", "GOPROXY=off", "go", "build", "main.go"))
