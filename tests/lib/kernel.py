"""What the tests on the real kernel share."""
import json

import harness

SOURCES = ("bpf", "perf")
LOAD = harness.workload("load")
THREAD_PARTS = ("run_ns", "wait_ns", "sleep_ns", "blocked_ns", "unknown_ns")
CPU_PARTS = ("user_ns", "system_ns", "irq_ns", "softirq_ns", "idle_ns", "unknown_ns")


def observe(source, *command, options=("--max-overhead=100",), **more):
    """The summary of a command with nothing lost, and the JSON that it printed."""
    harness.need_root()
    report, printed = harness.summary(f"--source={source}", *options, "--", *command, **more)
    harness.equal((report["source"], report["lost_events"]), (source, 0), "source and loss")
    return report, json.loads(printed) if printed.startswith("{") else None


def length_ns(report):
    return report["end_ns"] - report["start_ns"]


def check_cpus_add_up(report):
    assert report["tables"]["cpus"]
    for cpu in report["tables"]["cpus"]:
        harness.equal(sum(cpu[part] or 0 for part in CPU_PARTS), length_ns(report),
                      f"the sum of CPU {cpu['cpu']}'s parts")


def steal_ns(report):
    """The kernel's own run time leaves out what a hypervisor took; /proc/stat has that in ticks."""
    stolen = sum(cpu["steal_ns"] or 0 for cpu in report["tables"]["cpus"])
    return stolen + 10 * harness.MS if stolen else 0


def check_schedstat(report, truth, key):
    thread = harness.row(report, "threads", tid=truth["tid"])
    margin = 0.02 * truth[key] + 15 * harness.US * truth["switches"] + steal_ns(report)
    harness.near(thread[key], truth[key], margin, f"{thread['comm']}'s {key}")
    return thread
