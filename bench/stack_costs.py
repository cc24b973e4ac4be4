"""What stacks cost: beside perf's DWARF call graphs, and beside tracetop without them."""
import json
import pathlib
import resource
import statistics
import sys

from tools import Command, output, running

RATE_HZ = 999
SECONDS = 10
# Every level passes through C, which makes a native stack of about 60 frames and 10 KiB.
SPINNER: Command = [sys.executable, "-c", """
import signal
signal.alarm(600)
def descend(depth):
    return sum(map(descend, [depth - 1])) if depth else sum(range(10000))
while True:
    descend(10)
"""]


def cpu_s(*commands: Command) -> float:
    """Of these commands and their descendants, which for tracetop includes its parser."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        output(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def shown_overhead_percent(tracetop: pathlib.Path, pid: int, *options: str) -> float:
    """It counts the probes and the parser too. The first seconds, which read the binaries, are left out."""
    reports = output([tracetop, "-f", "json", "-T", "cpus", "-p", pid, "--syscalls=off", "-n", 5, *options])
    return float(statistics.median(json.loads(line)["overhead_percent"] for line in reports.splitlines()[2:]))


def measure(tracetop: pathlib.Path, scratch: pathlib.Path) -> dict[str, float]:
    """Seconds of CPU for a profile by each tool, and the overhead with and without stacks."""
    data = scratch / "stacks.data"
    with running([SPINNER], 0.5) as (spinner,):
        return {
            "ours": cpu_s([tracetop, "-f", "folded", "-p", spinner.pid, "--syscalls=off",
                           f"--sample-rate={RATE_HZ}", "-n", 1, "-d", f"{SECONDS}s"]),
            "perf": cpu_s(["perf", "record", "-N", "-e", "cpu-clock", "-F", RATE_HZ, "--call-graph", "dwarf",
                           "-p", spinner.pid, "-o", data, "--", "sleep", SECONDS],
                          ["perf", "report", "--stdio", "-g", "folded", "-i", data]),
            "with": shown_overhead_percent(tracetop, spinner.pid),
            "without": shown_overhead_percent(tracetop, spinner.pid, "--stacks=off"),
        }
