"""Takes the machine's own changes of speed out of a throughput.

A virtual CPU can lose half its speed for seconds at a time to a neighbour on the host. A gauge on
each CPU times a short loop that no tracer slows. The untraced windows show how throughput follows
those times, and every window is then scaled to one speed.
"""
import contextlib
import math
import os
import pathlib
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tools import words

LONGEST_MS = 3_600_000
# A loop that took so many times the fastest one was interrupted, and says nothing of the speed.
INTERRUPTED = 2.5
FIT_PASSES = 50


@dataclass
class Window:
    rate: float
    loop_ns: list[float]  # for each CPU


@contextlib.contextmanager
def gauges(program: pathlib.Path, folder: pathlib.Path) -> Iterator[Callable[[], list[float]]]:
    """The block gets a function that gives each CPU's mean time for the loop since the last call."""
    with contextlib.ExitStack() as stack:
        files = []
        for cpu in sorted(os.sched_getaffinity(0)):
            path = folder / f"gauge{cpu}"
            command = words(["chrt", "--fifo", 1, "taskset", "-c", cpu, program, "gauge", LONGEST_MS])
            process = stack.enter_context(subprocess.Popen(command, stdout=stack.enter_context(path.open("w"))))
            stack.callback(process.terminate)
            files.append(stack.enter_context(path.open()))

        def mean_ns(text: str) -> float:
            times = [float(word) for word in text.split()] or [math.nan]
            longest = INTERRUPTED * min(times)
            return statistics.fmean(min(time, longest) for time in times)

        yield lambda: [mean_ns(file.read()) for file in files]


def fit(untraced: Sequence[Window]) -> Callable[[Window], float]:
    """Least squares of the logarithms, by backfitting. Gives a window's rate at a standard speed."""
    rests = [math.log(window.rate) for window in untraced]
    columns = [[math.log(ns) for ns in of_cpu] for of_cpu in zip(*(window.loop_ns for window in untraced))]
    slopes = [0.0] * len(columns)
    for _ in range(FIT_PASSES):
        for cpu, column in enumerate(columns):
            step = statistics.linear_regression(column, rests).slope
            slopes[cpu] += step
            rests = [rest - step * value for rest, value in zip(rests, column)]
    return lambda window: window.rate / math.prod(map(math.pow, window.loop_ns, slopes))
