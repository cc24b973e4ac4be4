"""The socket probes, which read many structs and meet each kernel's verifier."""
import os
import socket
import tempfile
import threading

import apps
import guest
import harness


def observing():
    guest.shell("ip link set lo up")
    return apps.observing(*guest.options("bpf"), "--syscalls=off", "--stacks=off", "-d", "300ms", "-p",
                          os.getpid(), tables="peers,stalls")


def has_peer(condition, **keys):
    return lambda report: any(condition(row) for row in harness.rows(report, "peers", **keys))


def test_delays_of_every_transport_are_seen():
    with observing() as observer, tempfile.TemporaryDirectory() as folder:
        for family, where in ((socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"{folder}/db")):
            with socket.create_server(where, family=family) as listener, socket.socket(family) as client:
                address = where if family == socket.AF_UNIX else "%s:%d" % listener.getsockname()
                client.connect(listener.getsockname())
                observer.until(has_peer(lambda row: row["accept_max_ns"], address=address, queue_length=1),
                               "the connection in the accept queue")
                with listener.accept()[0] as server:
                    asker = threading.Thread(target=lambda c=client: c.send(b"?") and c.recv(1), daemon=True)
                    asker.start()
                    observer.until(has_peer(lambda row: row["unread_max_ns"], address=address),
                                   "the unread request")
                    server.send(server.recv(1))
                    asker.join()

        with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
            server.bind(("127.0.0.1", 53))
            threading.Thread(target=lambda: client.sendto(b"?", ("127.0.0.1", 53)) and client.recv(1),
                             daemon=True).start()
            observer.until(has_peer(lambda row: row["reply_max_ns"], address="127.0.0.1:53", role="client"),
                           "the unanswered datagram")
            server.sendto(*server.recvfrom(1))

        reader, writer = os.pipe()
        blocked = threading.Thread(target=os.write, args=(writer, bytes(65537)), daemon=True)
        blocked.start()
        observer.until(lambda report: harness.rows(report, "stalls", tid=blocked.native_id, kind="write"),
                       "the blocked write")
        os.read(reader, 65537)
