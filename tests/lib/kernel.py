"""What the tests on the real kernel share."""
import contextlib
import json
import os
import pathlib

import apps
import harness

SOURCES = ("bpf", "perf")
# Closing the perf source's tracepoints takes the kernel about two seconds.
each_source = harness.each(*SOURCES, slow=("perf",))
# Whatever else runs on the machine must neither shed the probes nor fill the rings.
EXACT = ("--max-overhead=100", "--buffer-size=32M")
LOAD = harness.workload("load")
THREAD_PARTS = ("run_ns", "wait_ns", "sleep_ns", "blocked_ns", "unknown_ns")
CPU_PARTS = ("user_ns", "system_ns", "irq_ns", "softirq_ns", "idle_ns", "unknown_ns")

def observe(source, *command, options=(), **more):
    """The summary of a command with every syscall traced, and the JSON that it printed."""
    harness.need_root()
    report, printed = harness.summary(f"--source={source}", *EXACT, *options, "--", *command, **more)
    harness.equal(report["source"], source, "the source")
    return report, json.loads(printed) if printed.startswith("{") else None

@contextlib.contextmanager
def watching(source, *options, tables="all"):
    """An apps.Observer of this test's own process and of everything that it starts."""
    harness.need_root()
    with apps.observing(f"--source={source}", "-p", os.getpid(), *options, tables=tables) as observer:
        yield observer

def length_ns(report):
    return report["end_ns"] - report["start_ns"]

def check_cpus_add_up(report):
    assert report["tables"]["cpus"]
    for cpu in report["tables"]["cpus"]:
        harness.equal(sum(cpu[part] or 0 for part in CPU_PARTS), length_ns(report),
                      f"the sum of CPU {cpu['cpu']}'s parts")

def steal_ns(report, cpu=None):
    """The most that a hypervisor can have taken. /proc/stat has it in ticks, and so can miss one."""
    ever_stolen = int(pathlib.Path("/proc/stat").read_text(encoding="ascii").split()[8])
    seen = sum(row["steal_ns"] or 0 for row in report["tables"]["cpus"] if cpu in (None, row["cpu"]))
    return seen + (10 * harness.MS if ever_stolen else 0)

def check_schedstat(report, truth, key, cpu=None):
    """Holds run_ns or wait_ns to the kernel's, but for the differences in docs/dev/figures.md."""
    thread = harness.row(report, "threads", tid=truth["tid"])
    # The scheduler reads its clock a little before the tracepoint of a switch does.
    margin = 15 * harness.US * truth["switches"] + steal_ns(report, cpu)
    # The kernel's run time may leave interrupts out.
    left_out_ns = (thread["interrupted_ns"] or 0) if key == "run_ns" else 0
    least, most = truth[key] - margin - thread["unknown_ns"], truth[key] + margin + left_out_ns
    assert least <= thread[key] <= most, f"{thread['comm']}'s {key} is {thread[key]}, not {least} to {most}"
    assert thread["unknown_ns"] < (truth["run_ns"] + truth["wait_ns"]) / 2 + margin, thread
    return thread
