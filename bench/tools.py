"""Running programs for the benchmarks, and reading what they cost."""
import contextlib
import os
import pathlib
import pty
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence

Command = Sequence[str | int | pathlib.Path]


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output(command: Command) -> str:
    return subprocess.run(words(command), check=True, capture_output=True, text=True).stdout


def cpu_ns(pid: int) -> int:
    """With that of its children, which for tracetop is its parser."""
    return sum(int((task / "schedstat").read_text().split()[0]) +
               sum(cpu_ns(int(child)) for child in (task / "children").read_text().split())
               for task in pathlib.Path(f"/proc/{pid}/task").iterdir())


def thread_cpu_ns(pid: int, name: str) -> int:
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in pathlib.Path(f"/proc/{pid}/task").iterdir() if (task / "comm").read_text() == f"{name}\n")


def resident_mib(pid: int) -> float:
    """Resident memory beside the rings."""
    total_kib, in_ring = 0, False
    for line in pathlib.Path(f"/proc/{pid}/smaps").read_text().splitlines():
        first = line.split()[0]
        if not first.endswith(":"):
            in_ring = "bpf-map" in line or "perf_event" in line
        elif first == "Rss:" and not in_ring:
            total_kib += int(line.split()[1])
    return total_kib / 1024


def timed(command: Command) -> float:
    start = time.monotonic()
    subprocess.run(words(command), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def peak_mib(command: Command) -> float:
    """From /proc, since getrusage() would count the memory of the parent that forked it."""
    peak_kib = 0
    with subprocess.Popen(words(command), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in pathlib.Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak_kib = int(line.split()[1])
            time.sleep(0.002)
    return peak_kib / 1024


@contextlib.contextmanager
def running(commands: Sequence[Command], settle: float = 0) -> Iterator[list["subprocess.Popen[bytes]"]]:
    """Programs that must all stay up for the block, and get SIGINT after it."""
    processes = [subprocess.Popen(words(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                 for command in commands]
    try:
        time.sleep(settle)
        for command, process in zip(commands, processes):
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} does not run here")
        yield processes
    finally:
        for process in processes:
            process.send_signal(signal.SIGINT)
        for process in processes:
            process.wait()


def drain(fd: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while select.select([fd], [], [], max(deadline - time.monotonic(), 0))[0]:
        os.read(fd, 1 << 16)
        if time.monotonic() > deadline:
            break


@contextlib.contextmanager
def on_terminal(command: Command, lines: int, columns: int, settle: float = 1.5) -> Iterator[tuple[int, int]]:
    """The program's pid, and the far end of its terminal."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (lines, columns))
    environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8",
                   "XDG_CONFIG_HOME": "/nonexistent", "HTOPRC": "/dev/null"}
    with subprocess.Popen(words(command), stdin=theirs, stdout=theirs, env=environment) as process:
        try:
            drain(ours, settle)
            yield process.pid, ours
        finally:
            process.terminate()
            drain(ours, 0.2)
    os.close(ours)
    os.close(theirs)
