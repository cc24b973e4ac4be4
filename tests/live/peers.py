"""The peers table and the Network view, against what the workloads did and measured themselves."""
import contextlib
import re
import sys

import harness
import incidents
import sockets
import terminal
from harness import MS


def total(watch, key, **keys):
    return sum(row[key] or 0 for row in watch.rows("peers", **keys))


def until_total(watch, key, expected, **keys):
    watch.until(lambda _: total(watch, key, **keys) >= expected, f"{expected} {key} of {keys}")
    watch.pass_intervals()
    harness.equal(total(watch, key, **keys), expected, f"{key} of {keys}")


@contextlib.contextmanager
def server(where="127.0.0.1:0", **options):
    with sockets.program("db", sockets.SERVER, where, **options) as process:
        yield process, sockets.line(process)


def test_many_connections_are_one_row_with_exact_bytes():
    with server() as (db, address), incidents.watching(tables="findings,peers") as watch, \
            sockets.program("web", """
kept = [connected(sys.argv[1]) for _ in range(100)]
for connection in kept:
    ask(connection)
for _ in range(200):
    with connected(sys.argv[1]) as connection:
        ask(connection)
print('done')
input()
""", address) as web:
        sockets.line(web)
        row = watch.row("peers", since=len(watch.reports) + 1, pid=web.pid, open_connections=100)
        harness.equal((row["role"], row["address"], row["peer_pid"], row["peer_comm"]),
                      ("client", address, db.pid, "db"))
        until_total(watch, "write_bytes", 300 * len("quick"), pid=web.pid)
        until_total(watch, "read_bytes", 300 * len("ok"), pid=web.pid)
        harness.equal(total(watch, "read_bytes", pid=db.pid, role="server"), 300 * len("quick"))
        for pid in (web.pid, db.pid):
            harness.equal({row["address"] for row in watch.rows("peers", pid=pid)}, {address})


TIMED_CLIENT = """
connection = connected(sys.argv[1])
times = []
for request in [b'quick'] * 20 + [b'slow']:
    began = time.monotonic_ns()
    ask(connection, request)
    times.append(time.monotonic_ns() - began)
print(max(times))
input()
"""


@harness.each("127.0.0.1:0", "unix")
def test_a_reply_time_lies_between_the_servers_and_the_clients(where):
    with harness.scratch() as folder, server(folder / "db" if where == "unix" else where) as (db, address), \
            incidents.watching(tables="findings,peers") as watch, \
            sockets.program("web", TIMED_CLIENT, address) as web:
        measured_ns = int(sockets.line(web))
        row = watch.until(lambda report: [row for row in harness.rows(report, "peers", pid=web.pid)
                                          if row["slow_replies"] and row["reply_max_ns"] > 300 * MS],
                          "the slow reply")[0]
        harness.equal(row["peer_pid"], db.pid)
        assert row["reply_max_ns"] < measured_ns + 50 * MS, (row, measured_ns)


def test_refused_connections_count_as_resets():
    with sockets.namespace() as net, incidents.watching(tables="findings,peers") as watch, \
            sockets.program("web", """
for _ in range(7):
    try:
        connected('127.0.0.1:81')
    except ConnectionRefusedError:
        pass
input()
""", prefix=net.prefix) as web:
        until_total(watch, "resets", 7, pid=web.pid, address="127.0.0.1:81", role="client")


def test_equal_addresses_in_two_namespaces_are_two_services():
    with contextlib.ExitStack() as running:
        watch = running.enter_context(incidents.watching(tables="findings,peers"))
        pairs = []
        for _ in range(2):
            net = running.enter_context(sockets.namespace())
            db, address = running.enter_context(server("127.0.0.1:5432", prefix=net.prefix))
            pairs.append((db, running.enter_context(sockets.program(
                "web", "kept = connected(sys.argv[1]); ask(kept); input()", address, prefix=net.prefix))))
        for db, web in pairs:
            watch.row("peers", pid=web.pid, peer_pid=db.pid)
            assert {row["peer_pid"] for row in watch.rows("peers", pid=web.pid)} <= {db.pid, None}


def test_a_recording_gives_the_same_peers():
    harness.need_root()
    with harness.scratch() as folder, server() as (_, address):
        source = sockets.PRELUDE + TIMED_CLIENT.replace("input()", "").replace("print", "")
        live, _ = harness.summary("--syscalls=off", "--buffer-size=32M", "--record",
                               folder / "trace", "--", sys.executable, "-c", source, "web", address)
        replayed, _ = harness.summary(folder / "trace")
        rows = [{key: harness.row(report, "peers", comm="web", address=address)[key] for key in (
            "pid", "peer_pid", "connections", "read_bytes", "write_bytes", "slow_replies", "reply_max_ns")}
                for report in (live, replayed)]
        harness.equal(rows[1], rows[0])
        harness.equal(harness.row(live, "peers", comm="web", address=address)["write_bytes"], 104)


def test_the_network_view_names_both_ends():
    harness.need_root()
    with server() as (db, address), sockets.program(
            "web", "kept = connected(sys.argv[1]); print(ask(kept)); input()", address) as web:
        sockets.line(web)
        with terminal.tracetop("-d", "0.2", "-p", f"{web.pid},{db.pid}", size=(120, 24)) as screen:
            screen.wait("Network")
            screen.keys("N")
            screen.wait(rf"{web.pid} +web +client .*{re.escape(address)} +db ")
            screen.wait(rf"{db.pid} +db +server .*{re.escape(address)} +web ")
            screen.keys("/", "client", "Enter")
            screen.wait_gone(" server ")
            screen.quit()


harness.main(all_timing_dependent=True)
