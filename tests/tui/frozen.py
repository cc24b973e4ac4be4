"""A terminal that has stopped reading, as behind a frozen ssh link, must not keep tracetop alive."""
import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

import harness

LEAVE_ALTERNATE_SCREEN = b"\033[?1049l"


def can_write(terminal):
    return bool(select.select([], [terminal], [], 0)[1])


def drain(master):
    seen = b""
    while select.select([master], [], [], 0)[0]:
        seen += os.read(master, 65536)
    return seen


@contextlib.contextmanager
def frozen(how):
    """tracetop, in the middle of a write to its terminal. Checks what it leaves behind."""
    master, terminal = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
    modes = termios.tcgetattr(terminal)
    process = subprocess.Popen(
        ["prlimit", "--core=0", harness.TRACETOP, "-d", "50ms", "-p", str(os.getpid())],
        stdin=terminal, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"},
        start_new_session=True)

    def unread_keys():
        return struct.unpack("i", fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))[0]

    def is_stuck():
        os.write(master, b"\x0c")  # Ctrl-L redraws everything
        return not can_write(terminal) and unread_keys() > 10

    try:
        harness.wait_for(lambda: b"quit" in drain(master), "the screen")
        os.write(master, b"?" if how == "full" else b"\x13")  # the help is long; Ctrl-S
        harness.wait_for(is_stuck, "tracetop to block")
        yield process
        harness.equal(termios.tcgetattr(terminal), modes, "the terminal's modes")
        assert os.get_blocking(terminal), "the shell would inherit O_NONBLOCK"
        if how == "full":
            seen = []
            harness.wait_for(lambda: seen.append(drain(master)) or
                             LEAVE_ALTERNATE_SCREEN in b"".join(seen), "the reset sequence")
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(terminal)


@harness.each("full", "stopped")
def test_a_second_signal_ends_it(how):
    with frozen(how) as process:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) in (128 + signal.SIGINT, 128 + signal.SIGTERM)


def test_one_signal_ends_it():
    with frozen("full") as process:
        process.send_signal(signal.SIGTERM)
        harness.equal(process.wait(30), 128 + signal.SIGTERM, "the exit status")


def test_a_fatal_signal_ends_it():
    with frozen("full") as process:
        process.send_signal(signal.SIGUSR1)
        harness.equal(process.wait(30), -signal.SIGUSR1, "the exit status")


harness.main()
