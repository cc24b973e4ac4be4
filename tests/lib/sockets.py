"""Small clients, servers and network namespaces for the tests of sockets."""
import contextlib
import subprocess
import sys

import harness

# What every program of `program()` starts with. It is driven by lines on its standard input.
PRELUDE = """
import ctypes, os, select, signal, socket, struct, sys, threading, time
open('/proc/self/comm', 'wb', 0).write(sys.argv.pop(1).encode())

def address(text):
    if text.startswith('/'):
        return socket.AF_UNIX, text
    host, _, port = text.rpartition(':')
    return socket.AF_INET6 if '[' in host else socket.AF_INET, (host.strip('[]'), int(port))

def bound(text, kind=socket.SOCK_STREAM, backlog=128):
    family, where = address(text)
    own = socket.socket(family, kind)
    own.bind(where)
    if kind == socket.SOCK_STREAM:
        own.listen(backlog)
    print(text if family == socket.AF_UNIX else f"{text.rpartition(':')[0]}:{own.getsockname()[1]}")
    return own

def connected(text, kind=socket.SOCK_STREAM):
    family, where = address(text)
    own = socket.socket(family, kind)
    own.connect(where)
    return own

def ask(connection, request=b'quick'):
    connection.send(request)
    return connection.recv(100)
"""

# It answers "quick" at once, "slow" after 0.4 s, and "hang" never.
SERVER = """
def serve(connection):
    while request := connection.recv(100):
        time.sleep({b'slow': 0.4, b'hang': 600}.get(request, 0))
        connection.send(b'ok')
    connection.close()

listener = bound(sys.argv[1])
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],)).start()
"""

# It has twenty quick replies from SERVER, and then waits for good.
CLIENT = """
connection = connected(sys.argv[1])
for _ in range(20):
    ask(connection)
ask(connection, b'hang')
"""


@contextlib.contextmanager
def program(name, source, *args, prefix=(), **options):
    """A process with that name, which runs the source after PRELUDE."""
    with harness.started(*prefix, sys.executable, "-u", "-c", PRELUDE + source, name, *args,
                         **{"stdin": subprocess.PIPE, **options}) as process:
        yield process


def line(process):
    text = process.stdout.readline()
    assert text, f"a program ended with status {process.wait()}"
    return text.strip()


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()


class Namespace:
    def __init__(self, pid):
        self.pid = pid
        self.prefix = ("nsenter", f"--net=/proc/{pid}/ns/net")

    def ip(self, *commands):
        subprocess.run([*self.prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True,
                       check=True)


@contextlib.contextmanager
def namespace():
    """A network namespace that has only a loopback device, and so reaches nothing else."""
    harness.need_root()
    harness.need_programs("unshare", "nsenter", "ip")
    with harness.started("unshare", "--net", "sh", "-c", "echo ready; read -r _",
                         stdin=subprocess.PIPE) as holder:
        line(holder)
        own = Namespace(holder.pid)
        own.ip("link set lo up")
        yield own


@contextlib.contextmanager
def two_namespaces():
    """They are 192.0.2.1 and 192.0.2.2 on one link, where packets to 192.0.2.7 vanish."""
    with namespace() as near, namespace() as far:
        near.ip(f"link add near type veth peer name far netns {far.pid}",
                "address add 192.0.2.1/24 dev near", "link set near up")
        far.ip("address add 192.0.2.2/24 dev far", "link set far up")
        near.ip("neighbour add 192.0.2.7 lladdr 02:00:00:00:00:07 dev near")
        yield near, far
