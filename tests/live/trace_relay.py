"""A UST program is watched through the real relay daemon, on a network of the tests' own."""
import contextlib
import fcntl
import json
import os
import pathlib
import signal
import socket
import struct
import subprocess

import apps
import harness
import terminal
from harness import equal, started, wait_for
from traces import need_babeltrace

PORTS = {"-C": 15342, "-D": 15343, "-L": 15344}
RELAY = f"net://127.0.0.1:{PORTS['-L']}"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def need_relay():
    need_babeltrace()
    apps.need_lttng()
    harness.need_programs("lttng-relayd")
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))]:
        raise harness.Skip("needs a network of its own")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def lttng(*args):
    return subprocess.run(["lttng", "--no-sessiond", *args], capture_output=True, check=False)


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def create(name):
    for command in (["create", name, "--live=50000",
                     f"--set-url=net://127.0.0.1:{PORTS['-C']}:{PORTS['-D']}"],
                    ["enable-event", "-u", "work:*,lttng_ust_tracef:*"],
                    ["add-context", "-u", "-t", "vpid", "-t", "vtid", "-t", "procname"], ["start"]):
        done = lttng(*command)
        assert not done.returncode, done.stderr


@contextlib.contextmanager
def relay(*sessions):
    need_relay()
    addresses = [word for option, port in PORTS.items()
                 for word in (option, f"tcp://127.0.0.1:{port}")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with harness.scratch() as folder, \
            started("lttng-relayd", *addresses, "-o", folder, **quiet) as daemon, \
            started("lttng-sessiond", "--no-kernel", **quiet) as session_daemon:
        try:
            wait_for(lambda: listens(PORTS["-L"]), "the relay daemon")
            wait_for(lambda: not lttng("list").returncode, "the session daemon")
            for name in sessions:
                create(name)
            daemon.folder = folder
            yield daemon
        finally:
            # The session daemon ends its consumers, and would wait for a relay that is stopped.
            daemon.kill()
            session_daemon.terminate()
            session_daemon.wait(30)


def count(observer, name):
    return sum(row["count"] for row in observer.rows("events", name=name))


def test_a_program_is_watched_until_the_relay_is_killed():
    steps = ("wait", "ticks", 20000, "tracef", 3, "wait")
    with relay("shop") as daemon, apps.waiting(harness.workload("ust_app"), *steps) as program, \
            apps.observing(RELAY) as observer:
        apps.resume(program)
        message = observer.until_row("events", name="lttng_ust_tracef:event")
        observer.until(lambda _: count(observer, "lttng_ust_tracef:event") == 3, "every message")
        equal((message["pid"], message["comm"]), (program.pid, "ust_app"))
        equal(observer.rows("events", name=message["name"])[-1]["last"]["msg"], "message 3 of 3 é")
        equal(count(observer, "work:tick"), 20000)
        # Intervals go on while the program is quiet.
        observer.until(lambda report: not report["events"], "an empty interval")
        daemon.kill()
        observer.reports += [json.loads(line) for line in observer.process.stdout]
        equal(observer.process.wait(), 0)
        assert "the relay is gone" in observer.notices(), observer.notices()
    equal({report["source"] for report in observer.reports}, {"ctf"})
    equal(sum(report["events"] for report in observer.reports), 20003)


def test_a_session_that_fails_before_its_first_event_is_an_error():
    with relay("shop") as daemon, apps.waiting(harness.workload("ust_app"), "wait"), \
            apps.observing(RELAY) as observer:
        daemon.kill()
        observer.process.stdout.read()
        equal(observer.process.wait(30), 1)
        assert "before its first event" in observer.notices(), observer.notices()


def reader_of(observer):
    """The process that runs libbabeltrace2."""
    for status in pathlib.Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            pid, name, _, parent, *_ = status.read_text(errors="replace").split()
            if (name, parent) == ("(tracetop-ctf)", str(observer.process.pid)):
                return int(pid)
    raise AssertionError("tracetop has no such child")


def test_a_crash_of_libbabeltrace2_is_an_error():
    with relay("shop"), apps.waiting(harness.workload("ust_app"), "wait", "ticks", 5, "wait") as program, \
            apps.observing(RELAY) as observer:
        apps.resume(program)
        observer.until_row("events", name="work:tick")
        os.kill(reader_of(observer), signal.SIGSEGV)
        observer.process.stdout.read()
        equal(observer.process.wait(30), 1)
        assert "cannot be read: libbabeltrace2 crashed" in observer.notices(), observer.notices()


def test_a_session_with_bad_metadata_is_an_error():
    with relay("shop") as daemon, apps.waiting(harness.workload("ust_app"), "ticks", 5, "wait"):
        path = wait_for(lambda: next((path for path in daemon.folder.rglob("metadata")
                                      if b"work:tick" in path.read_bytes()), None), "the metadata")
        # Both versions of CTF have these words. The relay goes on writing to the same file.
        with open(path, "r+b") as metadata:
            metadata.seek(metadata.read().index(b'"work:tick"'))
            metadata.write(b"}")
        said = harness.run("-b", RELAY, status=1).stderr
    assert f"{RELAY} cannot be read: libbabeltrace2" in said, said


def test_libbabeltrace2_ends_with_tracetop_while_the_relay_is_stuck():
    with relay("shop") as daemon, apps.waiting(harness.workload("ust_app"), "wait"), \
            apps.observing(RELAY) as observer:
        reader = reader_of(observer)
        daemon.send_signal(signal.SIGSTOP)
        wait_for(lambda: "the relay is slow" in observer.notices(), "the notice")
        observer.process.kill()
        observer.process.wait()
        wait_for(lambda: not terminal.alive(reader), "the end of tracetop's child")


def test_it_ends_with_the_session():
    with relay("shop"), apps.waiting(harness.workload("ust_app"), "wait") as program, \
            apps.observing(f"{RELAY}/host/{socket.gethostname()}/shop") as observer:
        apps.resume(program)
        lttng("destroy", "shop")
        equal(observer.process.wait(30), 0)
        assert "the session has ended" in observer.notices(), observer.notices()


@harness.slow
def test_keys_work_while_the_relay_is_slow_or_gone():
    with relay("shop") as daemon, apps.waiting(harness.workload("ust_app"), "wait", "slow", 6000) \
            as program, terminal.tracetop("-d", "200ms", RELAY, size=(120, 30)) as screen:
        apps.resume(program)
        screen.keys("6")
        screen.wait("work:tick")
        daemon.send_signal(signal.SIGSTOP)
        screen.wait("the relay is slow")
        daemon.send_signal(signal.SIGCONT)
        screen.wait_gone("the relay is slow")
        daemon.kill()
        screen.wait("the relay is gone")
        screen.keys("8")
        screen.wait_gone("work:tick")
        screen.quit()


@harness.slow
def test_it_quits_while_the_relay_is_stuck():
    with relay("shop") as daemon:
        daemon.send_signal(signal.SIGSTOP)
        with terminal.tracetop(RELAY, size=(120, 30)) as screen:
            screen.wait("the relay is slow")
            screen.quit()


@harness.slow
def test_a_host_alone_lists_its_sessions():
    def refusal(url):
        return harness.run("-b", url, status=1).stderr
    with relay():
        assert "has no live session" in refusal(RELAY)
        create("one")
        create("two")
        with apps.waiting(harness.workload("ust_app"), "wait"):
            urls = [f"{RELAY}/host/{socket.gethostname()}/{name}" for name in ("one", "two")]
            for url, words in ((RELAY, "several live"), (f"{RELAY}/three", "no such live")):
                errors = refusal(url)
                assert all(text in errors for text in (words, *urls)), errors
            with apps.observing(f"{RELAY}/two"):
                pass
    assert f"cannot reach a relay daemon at {RELAY}" in refusal(RELAY)


apps.isolate()
harness.main()
