"""Healthy programs raise no finding that says one party holds another up.

TRACETOP_TEST_HEALTHY_SECONDS sets for how long each group of them is watched.
"""
import contextlib
import os
import re
import subprocess
import time

import harness
import incidents
from harness import MS, S

SECONDS = float(os.environ.get("TRACETOP_TEST_HEALTHY_SECONDS", 6))

# Each of its threads asks one server, every 20 ms, on a connection that is kept alive.
HTTP_CLIENTS = """
import http.client, os, sys, threading, time
threading.excepthook = lambda failure: os._exit(1)
def ask(port, pause, ready):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for count in range(10**9):
        connection.request("GET", "/")
        assert connection.getresponse().read()
        if count == 0:
            ready.wait()
        time.sleep(pause)
ports = [int(port) for port in sys.argv[1:-1]]
ready = threading.Barrier(2 * len(ports) + 1)
for port in ports:
    for pause in (0.02, 2.5):
        threading.Thread(target=ask, args=(port, pause, ready)).start()
ready.wait()
print("ready")
"""

# Quick commands, an idle connection, and long polls that are answered late or time out.
REDIS_CLIENTS = """
import os, socket, sys, threading, time
threading.excepthook = lambda failure: os._exit(1)
def repeat(command, pause):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as redis:
        while True:
            redis.sendall(command.encode() + b"\\r\\n")
            assert redis.recv(999)
            time.sleep(pause)
for load in (("INCR hits", 0.005), ("PING", 3600), ("BLPOP never 0", 0), ("BLPOP seldom 1", 0),
             ("BLPOP jobs 0", 0), ("RPUSH jobs job", 1.7)):
    threading.Thread(target=repeat, args=load).start()
print("ready")
"""

POOLS = """
import concurrent.futures, multiprocessing, time
with multiprocessing.Pool(3) as processes, concurrent.futures.ThreadPoolExecutor(8) as threads:
    print("ready")
    while True:
        for _ in range(60):
            list(threads.map(time.sleep, [0.002] * 4))
            processes.map(abs, range(3))
            time.sleep(0.02)
        time.sleep(1.5)
"""

NODE = """
require("http").createServer({keepAliveTimeout: 60000}, (request, reply) =>
    require("crypto").randomBytes(2000, (error, bytes) => reply.end(bytes.toString("hex")))
).listen(+process.argv[2], "127.0.0.1")
"""

GO = """
package main

import ("bufio"; "net"; "os"; "sync")

var lock sync.Mutex
var pages [64][]byte
var count int

func serve(client net.Conn) {
    defer client.Close()
    for lines := bufio.NewScanner(client); lines.Scan(); {
        if lines.Text() == "" {
            lock.Lock()
            count++
            pages[count%64] = make([]byte, 100000)
            lock.Unlock()
            client.Write([]byte("HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nok"))
        }
    }
}

func main() {
    listener, _ := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
    for {
        client, _ := listener.Accept()
        go serve(client)
    }
}
"""

JAVA = """
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;

public class Main {
    static volatile byte[] garbage;

    public static void main(String[] args) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 50);
        server.setExecutor(java.util.concurrent.Executors.newFixedThreadPool(8));
        server.createContext("/", exchange -> {
            garbage = new byte[200000];
            exchange.sendResponseHeaders(200, 500);
            exchange.getResponseBody().write(garbage, 0, 500);
            exchange.close();
        });
        server.start();
    }
}
"""

MAKEFILE = """
all: $(addsuffix .o,1 2 3 4 5 6)
\tld -r -o all.o $^
%.o:
\techo 'int f$*(int x) { return x * $*; }' | cc -include stdio.h -O2 -pipe -x c -c -o $@ -
"""

PIPELINES = """
seq 400000 | gzip -9 | gzip -d | sort -r | sha256sum
yes | head -n 2000000 | wc -l
(sleep 0.7; echo late) | cat | cat
head -c 600000 /dev/zero | tr '\\0' '\\n' | while read -r _; do :; done
"""

# Prints each time at which its CPU did not run it for a while.
HICCUPS = """
import os, sys, time
os.sched_setaffinity(0, {int(sys.argv[1])})
print("ready")
last = time.monotonic_ns()
while True:
    time.sleep(0.01)
    before, last = last, time.monotonic_ns()
    if last - before > 60e6:
        print(before, last)
"""


def started(stack, program):
    server = stack.enter_context(program)
    harness.equal(server.process.stdout.readline(), "ready\n")
    return server


def is_of_this_test(pid):
    """Whether the process descends from the test. One that has ended is taken to."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while pid and pid != os.getpid():
            with open(f"/proc/{pid}/stat", encoding="utf-8", errors="replace") as stat:
                pid = int(stat.read().rpartition(")")[2].split()[1])
    return bool(pid)


def assert_silence(servers):
    """Stolen or crowded CPUs and a slow disk hold programs up in earnest, so they excuse a finding."""
    with contextlib.ExitStack() as stack:
        meters = [started(stack, incidents.python(HICCUPS, cpu)) for cpu in os.sched_getaffinity(0)]
        with incidents.watching(tables="findings", interval="1s") as watch:
            time.sleep(SECONDS)
        hiccups = []
        for meter in meters:
            meter.process.kill()
            hiccups += [tuple(map(int, line.split())) for line in meter.process.stdout]

    def is_excused(finding):
        start_ns, end_ns = finding["start_ns"], finding["start_ns"] + finding["duration_ns"]
        if any(begin < end_ns + 100 * MS and end > start_ns - 100 * MS for begin, end in hiccups):
            return True
        return re.search("waiting for a CPU|which (is|was) blocked", finding["text"]) or (
            finding["kind"] == "cpu-starved"
            and ("tracetop" in finding["text"] or not is_of_this_test(finding["cause_pid"])))

    for process in servers:
        assert process.poll() is None, f"{process.args} ended"
    found = [row for row in watch.rows("findings")
             if row["kind"] in incidents.WAIT_KINDS and row["pid"] != watch.process.pid]
    harness.comment(f"{len(hiccups)} hiccups of the machine, {sum(b - a for a, b in hiccups) / S:.1f} s in all")
    for finding in found:
        harness.comment(f"{'excused' if is_excused(finding) else 'FALSE'} {finding['kind']}: {finding['text']}")
    assert all(map(is_excused, found)), "there are false findings"


def test_servers_pools_and_long_polls():
    with contextlib.ExitStack() as stack:
        redis, postgres = stack.enter_context(incidents.redis()), stack.enter_context(incidents.postgres())
        web = [stack.enter_context(server) for server in (
            incidents.node(NODE, listens=True), incidents.go(GO, listens=True),
            incidents.java(JAVA, "-Xmx64m", "-XX:TieredStopAtLevel=1", "-Dsun.net.httpserver.nodelay=true", listens=True))]
        web.append(stack.enter_context(incidents.nginx(f"proxy_pass http://127.0.0.1:{web[1].port};")))
        pgbench = incidents.postgres_client(postgres, "pgbench")
        subprocess.run([*pgbench, "-iq", "postgres"], check=True, capture_output=True)
        clients = [started(stack, program) for program in (
            incidents.python(HTTP_CLIENTS, *(server.port for server in web), name="http-clients"),
            incidents.python(REDIS_CLIENTS, redis.port, name="redis-clients"),
            incidents.python(POOLS, name="pools"))]
        bench = stack.enter_context(harness.started(*pgbench, "-nN", "-c4", "-R50", "-T", int(SECONDS) + 600, "postgres"))
        assert_silence([bench, *(server.process for server in (redis, postgres, *web, *clients))])


def test_pipelines_and_make():
    harness.need_programs("make", "cc")
    with harness.scratch() as folder:
        (folder / "Makefile").write_text(MAKEFILE)
        with harness.started("bash", "-ec", f"while :; do {PIPELINES} make -rsB -j3; done", cwd=folder,
                             stdout=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]}) as jobs:
            assert_silence([jobs])


harness.main()
