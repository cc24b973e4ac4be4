"""Takes the stacks of a stopped process, by tracetop's unwinder and by eu-stack."""
import contextlib
import dataclasses
import functools
import http.server
import os
import pathlib
import re
import signal
import subprocess
import threading

import apps
import harness

PRINT_STACKS = harness.BUILD / "tests/unit/symbols/print_stacks"
# Neither the tools nor tracetop may ask a server that the machine's profile names.
os.environ.pop("DEBUGINFOD_URLS", None)


@dataclasses.dataclass
class Frame:
    kind: str
    function: str
    binary: str
    file: str
    line: int
    inlined: bool

    @property
    def place(self):
        return self.function, os.path.basename(self.file), self.line


@dataclasses.dataclass
class Stack:
    whole: bool
    frames: list = dataclasses.field(default_factory=list)
    hint: str = ""

    @property
    def functions(self):
        return [frame.function for frame in self.frames]

    def starting_at(self, function, count):
        """That many frames, from the innermost one of this function outwards."""
        assert function in self.functions, f"{function} is not in {self.functions}"
        return self.frames[self.functions.index(function):][:count]


def threads(pid):
    return [int(path.name) for path in pathlib.Path(f"/proc/{pid}/task").iterdir()]


def state(tid):
    """The letter of a thread's state. One that has gone counts as dead."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return pathlib.Path(f"/proc/{tid}/stat").read_text().rsplit(") ", 1)[1][0]
    return "X"


def await_sleep(*tids):
    harness.wait_for(lambda: all(state(tid) == "S" for tid in tids), f"{tids} to sleep")


def await_stop(pid):
    harness.wait_for(lambda: all(state(tid) in "TX" for tid in threads(pid)), f"{pid} to stop")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        await_stop(pid)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def parked(*command, **options):
    """A program that has printed "waiting", and then gone to sleep for good."""
    harness.need_root()
    with apps.waiting(*command, **options) as process:
        await_sleep(process.pid)
        yield process


def stacks(pid, *options, prefix=(), program=PRINT_STACKS, **more):
    """The unwinder's stack of each thread, by tid. The parser must not fail over them."""
    found = {}
    for line in harness.run(*options, pid, program=program, prefix=prefix, **more).stdout.splitlines():
        kind, *fields = line.split("\t")
        assert kind != "notice", line
        if kind == "thread":
            stack = found[int(fields[0])] = Stack(fields[1] == "whole")
        elif kind == "frame":
            stack.frames.append(Frame(*fields[:4], int(fields[4]), bool(fields[5])))
        else:
            stack.hint = fields[0]
    return found


def stack(pid, *options, **more):
    """That of the first thread."""
    return stacks(pid, *options, **more)[pid]


def eu_stack(pid):
    """For each thread, (function or None, file's name, line) of each frame, inlined ones included."""
    harness.need_programs("eu-stack")
    found = {}
    for line in subprocess.run(["eu-stack", "--inlines", "--source", "-n0", f"--pid={pid}"], text=True,
                               capture_output=True, check=True).stdout.splitlines():
        if match := re.fullmatch(r"TID (\d+):", line):
            frames = found[int(match[1])] = []
        elif match := re.fullmatch(r"#\d+ +0x\w+ *(.+)?", line):
            frames.append((match[1], "", 0))
        elif match := re.fullmatch(r" +(?:.*/)?(.+?):(\d+)(:\d+)?", line):
            frames[-1] = (frames[-1][0], match[1], int(match[2]))
    return found


def line_of(source, mark):
    """The number of the one line of a program's text that has this in it."""
    (number,) = (number for number, line in enumerate(source.splitlines(), 1) if mark in line)
    return number


def build(folder, file, source, *commands):
    """Writes a source file, and runs shell commands beside it."""
    harness.need_programs(*(command.split()[0] for command in commands))
    (folder / file).write_text(source)
    for command in commands:
        subprocess.run(command, shell=True, cwd=folder, check=True)


def build_id(binary):
    notes = subprocess.check_output(["readelf", "-n", binary], text=True, stderr=subprocess.DEVNULL)
    return re.search(r"Build ID: (\w+)", notes)[1]


@contextlib.contextmanager
def debuginfod(debug_file):
    """Moves the file to a server. Gives an environment that names it, and the paths it is asked for."""
    folder, asked = debug_file.parent, []
    os.renames(debug_file, folder / "buildid" / build_id(debug_file) / "debuginfo")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(folder / "cache"), "no_proxy": "127.0.0.1"}, asked
        finally:
            server.shutdown()
