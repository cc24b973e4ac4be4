"""Real servers that keep their clients waiting, and the same servers when nothing is wrong."""
import contextlib
import subprocess

import harness
import incidents
import sockets
from harness import S

REDIS_CLIENT = """
while True:
    with connected(sys.argv[1]) as connection:
        connection.settimeout(1)
        try:
            while ask(connection, b'PING\\r\\n'):
                print('answered')
                time.sleep(0.02)
        except TimeoutError:
            print('timed out')
"""


def test_redis_times_its_clients_out_while_it_runs_a_script():
    with incidents.redis("--busy-reply-threshold", 600000) as redis, incidents.watching() as watch, \
            sockets.program("web", REDIS_CLIENT, f"127.0.0.1:{redis.port}") as web, \
            redis.connect() as admin:
        sockets.line(web)
        admin.sendall(b'EVAL "while true do end" 0\r\n')
        found = watch.finding(("unread-data", "accept-queue", "slow-reply"), cause_pid=redis.pid,
                              says=[f"redis-server ({redis.pid})", f"127.0.0.1:{redis.port}"])
        assert found["hint"]
        while sockets.line(web) != "timed out":
            pass
        watch.row("stalls", tid=web.pid, kind="reply")


UPSTREAM = """
import http.server, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(600 if self.path == '/report' else 0)
        self.send_response(204)
        self.end_headers()

http.server.ThreadingHTTPServer(('127.0.0.1', int(sys.argv[1])), Handler).serve_forever()
"""

ASYNC_UPSTREAM = """
require('http').createServer((request, response) => {
    if (request.url != '/report')
        response.end();
}).listen(process.argv[2], '127.0.0.1');
"""


def get(server, path):
    connection = server.connect()
    connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    return connection


@harness.each("threads", "event loop")
def test_nginx_waits_for_a_slow_upstream(style):
    with (incidents.python(UPSTREAM, listens=True) if style == "threads"
          else incidents.node(ASYNC_UPSTREAM, listens=True)) as upstream, \
            incidents.nginx(f"proxy_pass http://127.0.0.1:{upstream.port};") as nginx, \
            incidents.watching() as watch, contextlib.ExitStack() as requests:
        for _ in range(20):
            with get(nginx, "/") as quick:
                assert quick.recv(100).startswith(b"HTTP/1.1 20")
        # Each is forwarded at once, unless the machine stalls just then.
        for _ in range(3):
            requests.enter_context(get(nginx, "/report"))
            watch.pass_intervals(0)
        watch.finding("slow-reply", cause_pid=upstream.pid,
                      says=[f"nginx ({incidents.children(nginx.pid)[0]})", f"({upstream.pid})"
                            if style == "event loop" else "asleep", f"127.0.0.1:{upstream.port}"])


BLOCKED_LOOP = """
require('net').createServer(client => client.on('data', request => {
    while (request == 'render')
        JSON.parse('[1, 2, 3]');
    client.write('ok');
})).listen(process.argv[2], '127.0.0.1');
"""


def test_a_blocked_node_event_loop_leaves_requests_unread():
    with incidents.node(BLOCKED_LOOP, listens=True) as node, incidents.watching() as watch, \
            node.connect() as culprit, sockets.program("web", """
connection = connected(sys.argv[1])
print(ask(connection))
while ask(connection):
    time.sleep(0.01)
""", f"127.0.0.1:{node.port}") as web:
        sockets.line(web)
        culprit.sendall(b"render")
        watch.finding("unread-data", pid=web.pid, cause_tid=node.pid, ongoing=True,
                      says=[f"from web ({web.pid})", f"({node.pid}), which is"])
        watch.row("stalls", tid=web.pid, kind="reply", ongoing=True)


WORKER = """
connection = connected(sys.argv[1])
for _ in range(50):
    ask(connection, b'PING\\r\\n')
print('polling')
while True:
    ask(connection, b'BLPOP jobs %s\\r\\n' % sys.argv[2].encode())
"""


def test_long_polls_and_idle_connections_raise_nothing():
    with incidents.redis() as redis, incidents.nginx("return 204;") as nginx, \
            incidents.watching(tables="findings,peers") as watch, nginx.connect() as keep_alive, \
            sockets.program("worker", WORKER, f"127.0.0.1:{redis.port}", 0) as forever, \
            sockets.program("worker", WORKER, f"127.0.0.1:{redis.port}", 2) as repeatedly, \
            redis.connect() as subscriber:
        keep_alive.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
        subscriber.sendall(b"SUBSCRIBE news\r\n")
        assert keep_alive.recv(1000) and subscriber.recv(1000)
        sockets.line(forever)
        sockets.line(repeatedly)
        watch.until(lambda report: [row for row in harness.rows(report, "peers", pid=repeatedly.pid)
                                    if (row["reply_max_ns"] or 0) > 1.9 * S], "the long poll's end")
        # A machine that stalls makes true findings, but none as long as these polls.
        false = [row for row in watch.rows("findings")
                 if row["kind"] in ("slow-reply", "unread-data") and row["duration_ns"] > 1.8 * S]
        harness.equal(false, [])


def test_under_saturation_a_long_poll_is_idle_and_a_slow_server_is_still_named():
    harness.need_programs("redis-benchmark")
    with incidents.redis() as redis, incidents.watching(tables="findings,peers") as watch, \
            harness.started("redis-benchmark", "-p", redis.port, "-t", "get", "-l", "-q",
                            stdout=subprocess.DEVNULL) as load, \
            sockets.program("worker", WORKER, f"127.0.0.1:{redis.port}", 0) as worker, \
            sockets.program("db", sockets.SERVER, "127.0.0.1:0") as db:
        sockets.line(worker)
        row = watch.row("peers", pid=load.pid, peer_pid=redis.pid, open_connections=50)
        harness.equal(row["address"], f"127.0.0.1:{redis.port}")
        watch.pass_intervals(4)
        with sockets.program("web", sockets.CLIENT, sockets.line(db)) as web:
            watch.until(lambda report: [row for row in harness.rows(report, "findings", pid=web.pid,
                                                                    cause_pid=db.pid, kind="slow-reply")
                                        if row["duration_ns"] > S], "the slow reply")
        harness.equal([row["text"] for row in watch.rows("findings", pid=worker.pid, kind="slow-reply")
                       if row["duration_ns"] > 1.8 * S], [])


# A chain can rest on a single wake-up, which a virtual machine may delay or leave untraced.
harness.main(all_timing_dependent=True)
