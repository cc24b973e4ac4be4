"""What real programs lose of their throughput while a tracer runs.

A virtual machine's speed drifts. So every window is scaled to one speed (machine_speed.py), and
each traced one is compared with the mean of the untraced ones on either side of it. A placebo that
traces nothing shows what noise is left.
"""
import contextlib
import json
import os
import pathlib
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import machine_speed
from tools import Command, drain, on_terminal, output, running

WINDOW_S = 1.0
# By then a tracer has started, tracetop has read the servers' symbols, and it has shed what it will.
SETTLE_S = 3.5
PEER_SETTLE_S = 1.5
LONGEST_S = 3600
NOBODY: Command = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
NGINX_CONF = """daemon off; master_process off; pid {0}/nginx.pid; error_log {0}/nginx.log;
events {{}}
http {{ access_log off; keepalive_requests 100000000; server {{ listen 127.0.0.1:8080; root {0}; }} }}
"""
MAKEFILE = """all: $(addsuffix .o,$(shell seq 100000))
%.o:
\t@gcc -O1 -c unit.c -o /dev/null && echo >>built
"""

Progress = Callable[[], int]
Load = Callable[[pathlib.Path], contextlib.AbstractContextManager[Progress]]
# The block gets a function that waits for some seconds. The list gets each overhead that was shown.
Tracer = Callable[[list[float]], contextlib.AbstractContextManager[Callable[[float], None]]]


def packets() -> int:
    """The loopback device is the benchmark's own, and each request takes the same number of packets."""
    line = next(line for line in pathlib.Path("/proc/net/dev").read_text().splitlines() if "lo:" in line)
    return int(line.split(":")[1].split()[1])


@contextlib.contextmanager
def serving(server: Command, client: Command, prepare: Command = ("true",)) -> Iterator[Progress]:
    """The server and the client each have a CPU of their own, and the client keeps the server saturated."""
    cpus = sorted(os.sched_getaffinity(0))
    with running([["taskset", "-c", cpus[0], *server]], 1):
        output(prepare)
        with running([["taskset", "-c", cpus[-1], *client]], 1):
            yield packets


def redis(folder: pathlib.Path) -> contextlib.AbstractContextManager[Progress]:
    return serving(["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", folder],
                   ["redis-benchmark", "-q", "-n", 500_000_000, "-t", "get"])


def nginx(folder: pathlib.Path) -> contextlib.AbstractContextManager[Progress]:
    (folder / "index.html").write_text("x" * 1000)
    (folder / "nginx.conf").write_text(NGINX_CONF.format(folder))
    return serving(["nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf"],
                   ["wrk", "-t1", "-c50", f"-d{LONGEST_S}", "http://127.0.0.1:8080/"])


def pgbench(folder: pathlib.Path) -> contextlib.AbstractContextManager[Progress]:
    programs = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"))
    client: Command = [programs / "pgbench", "-h", "127.0.0.1", "-U", "nobody", "postgres"]
    shutil.chown(folder, "nobody")
    output([*NOBODY, programs / "initdb", "--no-sync", folder / "data"])
    return serving([*NOBODY, programs / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-k", ""],
                   [*client, "-S", "-c8", f"-T{LONGEST_S}"], prepare=[*client, "-i"])


@contextlib.contextmanager
def build(folder: pathlib.Path) -> Iterator[Progress]:
    (folder / "unit.c").write_text("#include <stdio.h>\nint main(void) { return puts(\"x\"); }\n")
    (folder / "Makefile").write_text(MAKEFILE)
    with running([["env", "-u", "MAKEFLAGS", "make", "-C", folder, f"-j{len(os.sched_getaffinity(0))}"]], 2):
        yield lambda: (folder / "built").stat().st_size


LOADS: dict[str, Load] = {load.__name__: load for load in (redis, nginx, pgbench, build)}


def programs_tracer(commands: Sequence[Command]) -> Tracer:
    @contextlib.contextmanager
    def tracer(_: list[float]) -> Iterator[Callable[[float], None]]:
        with running(commands, PEER_SETTLE_S):
            yield time.sleep
    return tracer


def screen_tracer(command: Command) -> Tracer:
    @contextlib.contextmanager
    def tracer(_: list[float]) -> Iterator[Callable[[float], None]]:
        with on_terminal(command, 24, 80, SETTLE_S) as (_pid, terminal):
            yield lambda seconds: drain(terminal, seconds)
    return tracer


def report_tracer(command: Command, report: pathlib.Path) -> Tracer:
    @contextlib.contextmanager
    def tracer(shown: list[float]) -> Iterator[Callable[[float], None]]:
        report.write_text("")
        with running([[*command, "-d", "0.5", "-f", "json", "-T", "cpus", "-o", report]], SETTLE_S) as (process,):
            while report.read_text().count("\n") < 2 and process.poll() is None:
                time.sleep(0.05)
            yield time.sleep
        # The last interval was cut short.
        shown.append(json.loads(report.read_text().splitlines()[-2])["overhead_percent"])
    return tracer


@dataclass
class Loss:
    """In percent of the untraced throughput."""
    rounds: list[float]
    unscaled: list[float]
    shown: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def __str__(self) -> str:
        low, _, high = statistics.quantiles(self.rounds, n=4)
        shown = f"; it showed {statistics.median(self.shown):.1f}" if self.shown else ""
        return f"quartiles {low:.1f} and {high:.1f}; {statistics.median(self.unscaled):.1f} unscaled{shown}"


def lost_percent(before: float, traced: float, after: float) -> float:
    return 100 * (1 - 2 * traced / (before + after))


def measure(load: Load, tracers: dict[str, Tracer], rounds: int, gauge: pathlib.Path,
            folder: pathlib.Path) -> dict[str, Loss]:
    losses = {name: Loss([], [], []) for name in tracers}
    turns = rounds * list(tracers)
    with load(folder) as progress, machine_speed.gauges(gauge, folder) as loop_ns:
        def window(wait: Callable[[float], None]) -> machine_speed.Window:
            loop_ns()
            before, start = progress(), time.monotonic()
            wait(WINDOW_S)
            return machine_speed.Window((progress() - before) / (time.monotonic() - start), loop_ns())

        untraced, traced = [window(time.sleep)], []
        for name in turns:
            with tracers[name](losses[name].shown) as wait:
                traced.append(window(wait))
            time.sleep(0.1)
            untraced.append(window(time.sleep))
    scaled = machine_speed.fit(untraced)
    for name, *three in zip(turns, untraced, traced, untraced[1:]):
        losses[name].rounds.append(lost_percent(*map(scaled, three)))
        losses[name].unscaled.append(lost_percent(*(each.rate for each in three)))
    return losses
