"""One incident for each finding about sockets and pipes, staged with programs whose cause is known."""
import contextlib
import subprocess

import harness
import incidents
import sockets


@harness.each("127.0.0.1:0", "[::1]:0", "unix")
def test_a_slow_reply_names_the_server(where):
    with harness.scratch() as folder, sockets.namespace() as net, sockets.program(
            "db", sockets.SERVER, folder / "db.sock" if where == "unix" else where,
            prefix=net.prefix) as server:
        address = sockets.line(server)
        with incidents.watching() as watch, \
                sockets.program("web", sockets.CLIENT, address, prefix=net.prefix) as web:
            watch.finding("slow-reply", pid=web.pid, cause_pid=server.pid,
                          says=[f"web ({web.pid})", address, "asleep", "usually"])


def test_a_slow_reply_is_followed_into_another_namespace():
    with sockets.two_namespaces() as (near, far), \
            sockets.program("db", sockets.SERVER, "192.0.2.2:5432", prefix=far.prefix) as server:
        sockets.line(server)
        with incidents.watching() as watch, \
                sockets.program("web", sockets.CLIENT, "192.0.2.2:5432", prefix=near.prefix) as web:
            watch.finding("slow-reply", pid=web.pid, cause_pid=server.pid, says=["192.0.2.2:5432"])


def test_a_name_server_that_does_not_answer_is_named_by_its_address():
    with sockets.two_namespaces() as (near, _), harness.scratch() as folder:
        (folder / "resolv.conf").write_text("nameserver 192.0.2.7\noptions timeout:5\n")
        (folder / "nsswitch.conf").write_text("hosts: dns\n")
        private = ("unshare", "--mount", "sh", "-c", f"""set -e
            for file in resolv.conf nsswitch.conf; do mount --bind {folder}/$file /etc/$file; done
            exec "$@" """, "sh")
        with incidents.watching() as watch, sockets.program("web", """
while True:
    try:
        socket.getaddrinfo('shop.test', 80)
    except OSError:
        pass
""", prefix=(*near.prefix, *private)) as web:
            watch.finding("slow-reply", pid=web.pid, says=["for a reply from 192.0.2.7:53"])


def test_a_connect_that_gets_no_answer_is_named_by_its_address():
    with sockets.two_namespaces() as (near, _), incidents.watching() as watch, \
            sockets.program("web", "connected('192.0.2.7:443')", prefix=near.prefix) as web:
        watch.finding("slow-connect", pid=web.pid, says=["to connect to 192.0.2.7:443"])


@harness.each("127.0.0.1:0", "unix")
def test_unread_requests_name_the_server_that_does_something_else(where):
    with harness.scratch() as folder, sockets.program("cache", """
connection = bound(sys.argv[1]).accept()[0]
connection.send(connection.recv(100))
time.sleep(600)
""", folder / "cache.sock" if where == "unix" else where) as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program("web", sockets.CLIENT, address) as web:
            watch.finding("unread-data", pid=web.pid, cause_pid=server.pid,
                          says=[f"from web ({web.pid})", address, f"cache ({server.pid}), asleep"])


def test_unread_datagrams_name_their_receiver():
    with incidents.watching() as watch, sockets.program("statsd", """
own = bound('127.0.0.1:0', socket.SOCK_DGRAM)
print(own.recv(100))
time.sleep(600)
""") as server:
        address = sockets.line(server)
        with sockets.program("app", """
own = connected(sys.argv[1], socket.SOCK_DGRAM)
own.send(b'first')
input()
own.send(b'second')
""", address) as app:
            sockets.line(server)
            sockets.resume(app)
            watch.finding("unread-data", cause_pid=server.pid, says=[f"Datagrams to {address}"])


def test_a_full_accept_queue_gives_its_limit_and_its_drops():
    with sockets.program("proxy", "listener = bound('127.0.0.1:0', backlog=4); time.sleep(600)") as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program("web", """
for _ in range(10):
    threading.Thread(target=lambda: ask(connected(sys.argv[1]))).start()
""", address):
            watch.finding("accept-queue", cause_pid=server.pid,
                          says=[f"proxy ({server.pid}) on {address} is full at 4", "dropped"])


WRITER = """
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
while True:
    os.write(1, bytes(4096))
"""


def test_a_blocked_write_names_the_logger_that_does_not_read():
    with incidents.watching() as watch, sockets.program("app", WRITER) as app, sockets.program(
            "logger", "os.read(0, 4096); time.sleep(600)", stdin=app.stdout) as logger:
        app.stdout.close()
        watch.finding("blocked-write", pid=app.pid, cause_pid=logger.pid,
                      says=[f"app ({app.pid})", "its standard output", f"logger ({logger.pid})"])
        watch.row("stalls", tid=app.pid, kind="write", ongoing=True)


@harness.each("127.0.0.1:0", "unix")
def test_a_blocked_write_to_a_socket_names_its_reader(where):
    with harness.scratch() as folder, sockets.program(
            "collector", "connection = bound(sys.argv[1]).accept(); time.sleep(600)",
            folder / "log.sock" if where == "unix" else where) as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program(
                "app", "connected(sys.argv[1]).sendall(bytes(64 << 20))", address) as app:
            watch.finding("blocked-write", pid=app.pid, cause_pid=server.pid, says=[address])


def test_shell_pipelines_raise_nothing():
    pipelines = ("yes | while read -r _; do sleep 600; done",
                 "yes | cat | xargs -n 1000 sh -c 'sleep 600'",
                 "yes | nice -n 19 sh -c 'while :; do :; done'")
    with incidents.watching() as watch, contextlib.ExitStack() as running:
        for pipeline in pipelines:
            running.enter_context(harness.started("sh", "-c", pipeline, stdout=subprocess.DEVNULL))
        # This one is trouble, and began last. So the others have had the time to be called that.
        app = running.enter_context(sockets.program("app", "time.sleep(0.5)\n" + WRITER))
        watch.finding("blocked-write", pid=app.pid)
        harness.equal([row["text"] for row in watch.rows("findings", kind="blocked-write")
                       if row["pid"] != app.pid], [])


def test_datagrams_dropped_at_a_full_buffer_are_counted_exactly():
    with sockets.program("statsd", """
own = bound('127.0.0.1:0', socket.SOCK_DGRAM)
input()
own.setblocking(False)
received = 0
while select.select([own], [], [], 0)[0]:
    received += bool(own.recv(2000))
print(received)
input()
""") as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program("app", """
own = connected(sys.argv[1], socket.SOCK_DGRAM)
for _ in range(5000):
    own.send(bytes(1000))
print('sent')
""", address) as app:
            sockets.line(app)
            sockets.resume(server)
            dropped = 5000 - int(sockets.line(server))
            watch.row("findings", kind="dropped-packets", cause_pid=server.pid, text=(
                f"{dropped} datagrams were dropped at the full receive buffer of statsd ({server.pid}) "
                f"on {address}"))


# A socket filter that drops one packet in ten: load a random number, and compare it.
LOSSY_SERVER = """
connection = bound('127.0.0.1:0').accept()[0]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in (
    (0x20, 0, 0, 0xfffff000 + 56), (0x35, 0, 1, 2**32 // 10), (0x06, 0, 0, 2**31), (0x06, 0, 0, 0))))
connection.setsockopt(socket.SOL_SOCKET, 26, struct.pack('HP', 4, ctypes.addressof(code)))
while connection.recv(1 << 20):
    pass
"""


def test_packet_loss_is_reported_as_retransmits():
    with sockets.namespace() as net, sockets.program("store", LOSSY_SERVER, prefix=net.prefix) as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program("backup", """
connection = connected(sys.argv[1])
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while connection.send(bytes(1000)):
    time.sleep(0.002)
""", address, prefix=net.prefix) as client:
            watch.finding("retransmits", pid=client.pid, says=[f"store ({server.pid}) on {address}"])


SPLIT_REQUESTS = """
connection = connected(sys.argv[1])
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, int(sys.argv[2]))
while True:
    connection.send(b'head')
    ask(connection, b'body')
    time.sleep(0.005)
"""


def test_nagle_and_a_delayed_ack_are_named_only_without_tcp_nodelay():
    with sockets.program("tax", """
def serve(connection):
    while connection.recv(8, socket.MSG_WAITALL):
        connection.send(b'ok')

listener = bound('127.0.0.1:0')
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],)).start()
""") as server:
        address = sockets.line(server)
        with incidents.watching() as watch, sockets.program("fixed", SPLIT_REQUESTS, address, 1), \
                sockets.program("shop", SPLIT_REQUESTS, address, 0) as shop:
            watch.finding("delayed-ack", pid=shop.pid,
                          says=[f"requests from shop ({shop.pid}) to tax", "TCP_NODELAY"])
            harness.equal({row["pid"] for row in watch.rows("findings", kind="delayed-ack")}, {shop.pid})


# A chain can rest on a single wake-up, which a virtual machine may delay or leave untraced.
harness.main(all_timing_dependent=True)
