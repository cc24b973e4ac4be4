"""Counter pages written from their description in docs/dev/counter-page.md: sound ones and others."""
import contextlib
import fcntl
import os
import socket
import struct

import apps
import harness
from apps import observing, waiting
from harness import each, equal, workload

SIZE, SLOT, ROWS, ROW = 8650752, 256, 262144, 8192

def header(magic=b"TTOPCNTR", version=1, slot_end=2, row_end=3):
    return struct.pack("=8sIiIIII16s", magic, version, os.getpid(), slot_end, row_end, 0, 0, b"py")

@contextlib.contextmanager
def page(size=SIZE, sealed=True, name=b"fixture", **fields):
    """Version 1, with one counter at 1234."""
    fd = os.memfd_create("tracetop-counters", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    try:
        os.pwrite(fd, header(**fields), 0)
        os.pwrite(fd, struct.pack("=QqqQ112s112s", 2, 1000, 0, 0, b"test", name), SLOT)
        for number, cell in enumerate((-6, 200, 40)):
            os.pwrite(fd, struct.pack("=q", cell), ROWS + number * ROW + 8)
        os.ftruncate(fd, size)
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        if sealed:
            fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        yield fd
    finally:
        os.close(fd)

def call():
    """In these tests' own network namespace, the first address is their own observer's."""
    harness.need_root()
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("\0tracetop-counters/0")
    return connection

def hand_over(*fds):
    with call() as connection:
        socket.send_fds(connection, [b"\0"], fds)

def still_works(observer):
    with waiting(workload("counter_app"), "add", 3, "wait") as app:
        observer.until_row("counters", pid=app.pid, name="orders", value=3)

def test_version_1_is_read():
    with contextlib.ExitStack() as owner:
        owner.enter_context(page())
        with observing() as observer:
            observer.until_row("counters", pid=os.getpid(), provider="test", name="fixture",
                               value=1234, exited=False)
            owner.close()
            observer.until_row("counters", name="fixture", value=1234, exited=True)

@each(({"sealed": False}, "not sealed"), ({"size": 0}, "truncated"), ({"size": 100}, "truncated"),
      ({"size": 4096}, "has 4096 bytes"), ({"size": 1 << 50}, f"has {1 << 50} bytes"),
      ({"magic": b"garbage"}, "corrupt"), ({"version": 2}, "version 2"),
      ({"slot_end": 1025}, "corrupt"), ({"row_end": 2**32 - 1}, "corrupt"),
      ({"name": b"x" * 112}, "has no name"))
def test_a_bad_page_is_dropped_with_a_message(case):
    with page(**case[0]), observing() as observer:
        observer.until_notice(f"({os.getpid()}): ")
        assert case[1] in observer.notices()
        still_works(observer)
    equal(observer.rows("counters", pid=os.getpid()), [])

def test_a_page_that_is_sealed_late_is_still_taken():
    with page(sealed=False) as fd, observing() as observer:
        observer.until_notice("not sealed")
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        hand_over(fd)
        observer.until_row("counters", name="fixture", value=1234)

def test_a_page_that_goes_bad_keeps_its_last_good_value():
    with page() as fd, observing() as observer:
        observer.until_row("counters", name="fixture")
        os.pwrite(fd, b"\xff" * 4096, 0)
        observer.until_notice("corrupt")
        still_works(observer)
    equal({r["value"] for r in observer.rows("counters", name="fixture")}, {1234})

def test_huge_pages_do_not_crowd_out_others():
    with contextlib.ExitStack() as pages:
        for _ in range(5):
            pages.enter_context(page(slot_end=1024, row_end=1024))
        with observing() as observer:
            observer.until_notice("more counters than can be read")
            still_works(observer)

def test_what_is_no_memfd_is_never_opened():
    with harness.scratch() as folder, observing() as observer:
        os.mkfifo(folder / "fifo")
        fifo = os.open(folder / "fifo", os.O_PATH)
        hand_over(fifo)
        os.close(fifo)
        observer.until_notice("no memfd")
        still_works(observer)

def test_silent_and_wordy_callers_hold_nothing_up():
    with observing() as observer, contextlib.ExitStack() as calls, open(os.devnull, "rb") as null:
        for _ in range(100):
            calls.enter_context(call())
        hand_over()
        hand_over(*[null.fileno()] * 200)
        still_works(observer)
        held = os.listdir(f"/proc/{observer.process.pid}/fd")
        nulls = [fd for fd in held
                 if os.path.realpath(f"/proc/{observer.process.pid}/fd/{fd}") == os.devnull]
        assert len(nulls) <= 3, nulls

def test_a_page_is_not_handed_to_another_user():
    listen = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
              "s.bind('\\0tracetop-counters/0'); s.listen(); print('waiting', flush=True);"
              "print(socket.recv_fds(s.accept()[0], 1, 1)[1])")
    with apps.as_nobody() as (nobody, _), waiting(*nobody, "/usr/bin/python3", "-c", listen) as other:
        with waiting(workload("counter_app"), "wait"):
            equal(other.stdout.readline(), "[]\n")

apps.isolate()
harness.main()
