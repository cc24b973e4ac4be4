"""--event and --perf-counter, beside each kernel source."""
import os
import pathlib
import signal

import harness
from harness import US, equal, main, near, need_root, reports, row, rows, run, summary, workload
from kernel import EXACT, each_source, observe, steal_ns

LOADS = workload("perf_loads")


@harness.timing_dependent
@each_source
def test_faults_are_charged_to_the_thread_that_made_them(source):
    report, truth = observe(source, LOADS, "faults", 20000, options=(
        "--perf-counter=page-faults", "--perf-counter=cs", "--perf-counter=task-clock"))
    assert truth["toucher"]["faults"] >= 20000 > 100 * truth["neighbour"]["faults"], truth
    for name, kernel in truth.items():
        thread = row(report, "threads", comm=name)
        equal(thread["perf"]["page-faults"], kernel["faults"], f"{name}'s faults")
        # It runs again after /proc was read, to exit. Its last switch out may go uncounted.
        assert thread["switches"] > kernel["switches"] >= 500, (thread, kernel)
        assert thread["switches"] - thread["perf"]["cs"] in (0, 1), thread
        near(thread["perf"]["task-clock"], thread["run_ns"],
             15 * US * kernel["switches"] + steal_ns(report), f"{name}'s clock")


@harness.timing_dependent
def test_a_thread_that_does_not_sleep_is_charged_in_each_interval():
    need_root()
    intervals, printed = reports(*EXACT, "-d", "0.2", "-T", "threads,cpus", "--perf-counter=faults",
                                 "--", LOADS, "touch", 1)
    times = [int(word) for word in printed.split()]
    total = hidden = 0
    for report in intervals[:-1]:
        # After a switch that the kernel did not trace, the CPU's count since the last one is nobody's.
        if any(cpu["unknown_ns"] for cpu in rows(report, "cpus")):
            hidden += 1000 + 1000 * sum(report["start_ns"] < time <= report["end_ns"] for time in times)
        total += sum(r["perf"]["faults"] for r in rows(report, "threads", comm="perf_loads"))
        # The counters are read a moment after the interval's end.
        least = 1000 * sum(time <= report["end_ns"] - 10**7 for time in times) - hidden
        most = 1000 * sum(time <= report["end_ns"] + 10**8 for time in times) * 1.1 + 9000
        assert least <= total <= most, f"{total} faults so far, not {least} to {most}"
    assert total > 10000


def test_cycles_are_counted_or_the_software_counters_offered():
    need_root()
    if any(pathlib.Path("/sys/bus/event_source/devices").glob("*/events/cpu?cycles")):
        report, _ = summary("--perf-counter=cycles", "--", LOADS, "signals", 10000)
        assert row(report, "threads")["perf"]["cycles"] > 10000
    else:
        message = run("--summary", "--perf-counter=cycles", "--", "true", status=1).stderr
        assert "no hardware counters" in message and "page-faults" in message, message


@each_source
def test_a_tracepoint_is_counted_with_its_fields(source):
    need_root()
    report, printed = summary("--source", source, *EXACT, "-e", "signal:*", "-e", "!*:signal_deliver",
                              "--", "sh", "-c", f"trap : USR2; kill -USR2 $$; {LOADS} signals 777; :")
    event = row(report, "events", pid=int(printed), name="signal:signal_generate")
    # The last is the SIGCHLD that it sends its parent.
    equal(event["count"], 778, "count")
    equal((event["last"]["sig"], event["last"]["comm"]), (signal.SIGCHLD, "sh"), "payload")
    equal(rows(report, "events", name="signal:signal_deliver"), [], "excluded rows")


@each_source
def test_a_switch_counts_for_the_thread_that_leaves(source):
    need_root()
    report, _ = summary("--source", source, *EXACT, "-e", "sched:sched_switch", "--", "sleep", "0.1")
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


@harness.slow
def test_tracefs_is_mounted_for_nobody_else():
    need_root()
    script = "readlink /proc/self/ns/mnt; grep -c tracefs /proc/self/mounts; :"
    _, printed = summary("--source=perf", "-e", "signal:*", "--", "sh", "-c", script)
    mounts = pathlib.Path("/proc/self/mounts").read_text(encoding="utf-8").splitlines()
    equal(printed.split(),
          [os.readlink("/proc/self/ns/mnt"), str(sum("tracefs" in line for line in mounts))])


main()
