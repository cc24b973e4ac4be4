"""Incidents whose cause lies some way from the victim: behind a signal, a stop or a crowded CPU."""
import contextlib
import os
import signal
import subprocess

import harness
import incidents
from harness import MS, S, equal, rows

SESSIONS = 6

# Asks Redis on the port of its first argument for ever.
REDIS_CLIENT = """
import socket, sys, time
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as redis:
    redis.sendall(b"PING\\r\\n")
    print(redis.recv(99).decode().strip())
    while True:
        time.sleep(0.02)
        redis.sendall(b"PING\\r\\n")
        redis.recv(99)
"""


@contextlib.contextmanager
def redis_with_client():
    with incidents.redis() as redis, incidents.python(REDIS_CLIENT, redis.port, name="web") as web:
        equal(web.process.stdout.readline(), "+PONG\n")
        yield redis, web


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Session:
    """A psql that runs one statement at a time."""

    def __init__(self, stack, server):
        self.process = stack.enter_context(harness.started(
            *incidents.postgres_client(server), "-XAtq", stdin=subprocess.PIPE))
        self.backend = int(self.ask("select pg_backend_pid()"))

    def send(self, statement):
        print(f"{statement};", file=self.process.stdin, flush=True)

    def ask(self, statement):
        self.send(statement)
        return self.process.stdout.readline().strip()


def test_sessions_behind_a_row_lock():
    with incidents.postgres() as server, incidents.watching() as watch, contextlib.ExitStack() as stack:
        observer, holder, *waiters = (Session(stack, server) for _ in range(SESSIONS + 2))
        observer.ask("create table stock as select 0 as items; select 1")
        holder.ask("begin; update stock set items = 1 returning items")
        for waiter in waiters:
            waiter.send("update stock set items = items + 1")
        harness.wait_for(lambda: observer.ask(
            "select count(*) from pg_stat_activity where wait_event_type = 'Lock'") == str(SESSIONS),
            "the sessions to queue")

        # While the wait lasts, the kernel knows only that the backends sleep.
        during = watch.finding("slow-reply", says=["psql", "postgres"], victims=SESSIONS, ongoing=True)
        assert during["cause_pid"] in [waiter.backend for waiter in waiters], during
        watch.pass_intervals(6)
        holder.send("commit")
        watch.finding("slow-reply", says=[f"postgres ({holder.backend})"], cause_pid=holder.backend)


# Answers each HTTP request by asking Redis. On /slow it has Redis sleep.
APPLICATION = """
import socket, sys
redis = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
def fetch_cart(slow):
    redis.sendall(b"DEBUG SLEEP 55\\r\\n" if slow else b"PING\\r\\n")
    return redis.recv(99)
while True:
    with listener.accept()[0] as client:
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + fetch_cart(b"/slow" in client.recv(999)))
"""

BROWSER = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as proxy:
    proxy.sendall(b"GET /slow HTTP/1.0\\r\\n\\r\\n")
    proxy.recv(999)
"""


def test_three_tiers_have_one_root():
    with incidents.watching() as watch, incidents.redis() as redis, \
            incidents.python(APPLICATION, redis.port, listens=True, name="shop") as shop, \
            incidents.nginx(f"proxy_pass http://127.0.0.1:{shop.port};") as proxy:
        for _ in range(30):
            with proxy.connect() as connection:
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert connection.recv(999).startswith(b"HTTP/1.1 200")
        with incidents.python(BROWSER, proxy.port, name="browser") as browser:
            watch.finding("slow-reply", cause_pid=redis.pid, victims=3,
                          says=[f"shop ({shop.pid})", f"redis-server ({redis.pid}), asleep in debugCommand"])
            watch.until(lambda report: any(
                [link["comm"] for link in stall["links"]] == ["browser", "nginx", "shop"]
                and stall["root"]["pid"] == redis.pid
                for stall in rows(report, "stalls", pid=browser.pid)), "the whole chain")


def test_stopped_dependency():
    with incidents.watching() as watch, redis_with_client() as (redis, web):
        with stopped(redis.pid):
            found = watch.finding(
                "stopped", threshold_ns=200 * MS, cause_pid=redis.pid, pid=web.pid, ongoing=True,
                says=[f"web ({web.pid})", f"redis-server ({redis.pid}), stopped by SIGSTOP from",
                      f"({os.getpid()})"])
            assert f"kill -CONT {redis.pid}" in found["hint"], found
            since = len(watch.reports)
            watch.pass_intervals(2)
            later = watch.finding("stopped", since=since + 1, cause_pid=redis.pid)
            harness.near(later["start_ns"], found["start_ns"], 200 * MS, "the start")
            assert found["duration_ns"] < later["duration_ns"], later

            root = watch.row("stalls", since, tid=web.pid, kind="reply", ongoing=True)["root"]
            equal((root["kind"], root["pid"], root["state"]), ("thread", redis.pid, "stopped"))
            watch.row("stalls", since, tid=redis.pid, kind="stopped")
            watch.until(lambda report: any(
                row["held_up_ns"] == report["end_ns"] - report["start_ns"] and "redis-server" in row["waiting_on"]
                for row in rows(report, "threads", tid=web.pid)), "a whole interval held up", since)
        watch.until(lambda report: not rows(report, "findings", kind="stopped"), "the end of it",
                    len(watch.reports))


def test_dependency_stopped_before_the_capture():
    with redis_with_client() as (redis, web), stopped(redis.pid), incidents.watching() as watch:
        watch.finding("stopped", cause_pid=redis.pid, pid=web.pid)


def test_stall_fires_the_trigger_and_replays():
    with harness.scratch() as folder:
        with redis_with_client() as (redis, web), incidents.watching(
                f"--record={folder}/stalls", "--trigger=700ms") as watch, stopped(redis.pid):
            watch.until(lambda report: any(row["duration_ns"] > S for row in rows(
                report, "findings", kind="stopped", cause_pid=redis.pid)), "a long stop")
        found = [row for metadata in folder.glob("stalls/*") if metadata.is_dir()
                 for row in rows(harness.summary(metadata)[0], "findings", kind="stopped")]
        assert any(f"web ({web.pid})" in row["text"] and row["cause_pid"] == redis.pid
                   for row in found), found


def test_recording_gives_the_finding_of_the_live_run():
    with harness.scratch() as folder:
        with incidents.watching(f"--record={folder}/run") as watch, redis_with_client() as (redis, web):
            with stopped(redis.pid):
                live = watch.finding("stopped", cause_pid=redis.pid, pid=web.pid)
                watch.pass_intervals(2)
        report, _ = harness.summary("-d", "250ms", folder / "run")
        replayed = harness.row(report, "findings", kind="stopped", cause_pid=redis.pid)
        equal(replayed["text"].split(" for ", 1)[1], live["text"].split(" for ", 1)[1])
        harness.near(replayed["start_ns"], live["start_ns"], S, "the start")
        assert harness.row(report, "threads", tid=web.pid)["held_up_ns"] >= live["duration_ns"]


def test_muted_kind_stays_a_stall():
    with harness.scratch() as folder:
        (folder / "config").write_text("[findings]\nmute=stopped\n")
        with incidents.watching(f"--config={folder}/config") as watch, redis_with_client() as (redis, web):
            with stopped(redis.pid):
                watch.until(lambda report: any(row["duration_ns"] > 700 * MS for row in rows(
                    report, "stalls", tid=web.pid, kind="reply")), "the stall")
        equal(watch.rows("findings", kind="stopped"), [])


def test_cpu_starved():
    spin = "import signal\nsignal.alarm(60)\nwhile True: pass"
    with incidents.watching() as watch, contextlib.ExitStack() as stack:
        with harness.on_one_cpu():
            web = stack.enter_context(incidents.python(spin, name="web"))
            batch = [stack.enter_context(incidents.python(spin, name="batch")).pid for _ in range(6)]
        found = watch.finding("cpu-starved", says=[f"web ({web.pid})", "threads of batch"], pid=web.pid)
        assert found["cause_pid"] in batch, found


# The child takes an item every 20 ms. Then the parent computes for some seconds instead of feeding it.
FEEDER = """
import multiprocessing, os, sys, time
items = multiprocessing.Semaphore(0)
if not (child := os.fork()):
    while True:
        items.acquire()
for _ in range(100):
    time.sleep(0.02)
    items.release()
until = time.monotonic() + float(sys.argv[1])
while time.monotonic() < until:
    pass
items.release()
print(child)
time.sleep(60)
"""


@harness.slow
def test_broken_rhythm():
    with incidents.watching() as watch:
        # The pause must be ten times the longest sleep before it, and that may be a hiccup of the machine.
        for seconds in 2, 8, 24:
            with incidents.python(FEEDER, seconds, name="feeder") as feeder:
                child = int(feeder.process.stdout.readline())
                watch.pass_intervals(2)
            if watch.rows("findings", kind="unusual-sleep", tid=child):
                break
        watch.finding("unusual-sleep", tid=child, cause_pid=feeder.pid)


# A chain can rest on a single wake-up, which a virtual machine may delay or leave untraced.
harness.main(all_timing_dependent=True)
