"""--event and --perf-counter, beside each kernel source."""
import os
import pathlib
import signal

from harness import (Skip, each, equal, main, near, need_root, reports, row, rows, run, summary,
                     workload)

LOADS = workload("perf_loads")
SOURCES = ("bpf", "perf")


@each(*SOURCES)
def test_faults_are_charged_to_the_thread_that_made_them(source):
    need_root()
    report, printed = summary("--source", source, "--perf-counter=page-faults",
                              "--perf-counter=cs", "--perf-counter=task-clock",
                              "--", LOADS, "faults", 20000)
    equal(report["lost_events"], 0, "loss")
    touched, bystander = map(int, printed.split())
    assert touched >= 20000 > 100 * bystander, printed
    for name, faults in ("toucher", touched), ("neighbour", bystander):
        thread = row(report, "threads", comm=name)
        near(thread["perf"]["page-faults"], faults, 20, f"{name}'s faults")
        near(thread["perf"]["cs"], thread["switches"], 3, f"{name}'s switches")
    toucher = row(report, "threads", comm="toucher")
    near(toucher["perf"]["task-clock"], toucher["run_ns"], toucher["run_ns"] * 0.1, "its clock")


def test_a_thread_that_does_not_sleep_is_charged_in_each_interval():
    need_root()
    intervals, printed = reports("-d", "0.25", "-T", "threads", "--perf-counter=faults",
                                 "--", LOADS, "touch", 2)
    times = [int(word) for word in printed.split()]
    total = 0
    for report in intervals[:-1]:
        total += sum(r["perf"]["faults"] for r in rows(report, "threads", comm="perf_loads"))
        # The counters are read a moment after the interval's end.
        least = 1000 * sum(time <= report["end_ns"] - 10**7 for time in times)
        most = 1000 * sum(time <= report["end_ns"] + 10**8 for time in times) * 1.1 + 9000
        assert least <= total <= most, f"{total} faults so far, not {least} to {most}"
    assert total > 10000


def test_an_unknown_counter_is_a_wrong_call():
    message = run("--summary", "--perf-counter=bogons", "--", "true", status=2).stderr
    assert "'bogons'" in message and "page-faults" in message and "cycles" in message, message


def test_without_a_pmu_the_software_counters_are_offered():
    need_root()
    if any(pathlib.Path("/sys/bus/event_source/devices").glob("*/events/cpu?cycles")):
        raise Skip("this machine has a PMU")
    message = run("--summary", "--perf-counter=cycles", "--", "true", status=1).stderr
    assert "no hardware counters" in message and "page-faults" in message, message


@each(*SOURCES)
def test_a_tracepoint_is_counted_with_its_fields(source):
    need_root()
    report, printed = summary("--source", source, "-e", "signal:*", "-e", "!*:signal_deliver",
                              "--", "sh", "-c", f"trap : USR2; kill -USR2 $$; {LOADS} signals 777; :")
    event = row(report, "events", pid=int(printed), name="signal:signal_generate")
    # The last is the SIGCHLD that it sends its parent.
    equal(event["count"], 778, "count")
    equal((event["last"]["sig"], event["last"]["comm"]), (signal.SIGCHLD, "sh"), "payload")
    equal(rows(report, "events", name="signal:signal_deliver"), [], "excluded rows")


@each(*SOURCES)
def test_a_switch_counts_for_the_thread_that_leaves(source):
    need_root()
    report, _ = summary("--source", source, "-e", "sched:sched_switch", "--", "sleep", "0.1")
    event = row(report, "events", comm="sleep", name="sched:sched_switch")
    equal(event["last"]["prev_pid"], event["pid"], "who left")


def test_what_overflows_the_ring_is_counted_as_lost():
    need_root()
    burst = f"kill -STOP $PPID; {LOADS} signals 20000; kill -CONT $PPID; sleep 0.2"
    report, _ = summary("-a", "--buffer-size=64K", "-e", "signal:signal_generate",
                        "--", "sh", "-c", burst)
    counted = sum(r["count"] for r in rows(report, "events", name="signal:signal_generate"))
    assert 0 < counted < 20000 <= counted + report["lost_events"], counted


def test_a_pattern_that_matches_nothing_says_so():
    need_root()
    message = run("--summary", "-e", "nosuch:*", "--", "true").stderr
    assert "nosuch:* matches no kernel tracepoint" in message, message


def test_an_exclusion_that_matches_nothing_promises_no_counts():
    need_root()
    message = run("--summary", "-e", "signal:*", "-e", "!nosuch:*", "--", "true").stderr
    assert "!nosuch:* matches no kernel tracepoint; it will exclude" in message, message


@each("sched_switch", "sched:", ":x", "a:b:c", "../x:y", "!sched:*")
def test_a_malformed_pattern_is_a_wrong_call(pattern):
    assert "--event" in run("--summary", "-e", pattern, "--", "true", status=2).stderr


def test_tracefs_is_mounted_for_nobody_else():
    need_root()
    script = "readlink /proc/self/ns/mnt; grep -c tracefs /proc/self/mounts; :"
    _, printed = summary("--source=perf", "-e", "signal:*", "--", "sh", "-c", script)
    mounts = pathlib.Path("/proc/self/mounts").read_text(encoding="utf-8").splitlines()
    equal(printed.split(),
          [os.readlink("/proc/self/ns/mnt"), str(sum("tracefs" in line for line in mounts))])


main()
