"""tracetop, or the program that it watches, has a shifted CLOCK_MONOTONIC."""
import os
import signal
import time

import apps
import harness
from apps import observing, resume, waiting
from harness import MS, each, equal, row, rows, workload
from kernel import EXACT

# A clock cannot be shifted to below zero.
SHIFTS = {"ahead": 86400, "behind": -int(time.monotonic() / 2)}


def shifted(direction):
    return ("unshare", "--time", "--fork", "--kill-child", f"--monotonic={SHIFTS[direction]}",
            f"--boottime={SHIFTS[direction] // 2}")


def summary(*args, **options):
    harness.need_root()
    return harness.summary(*EXACT, *args, **options)[0]


@harness.timing_dependent
@each(*SHIFTS, slow=("behind",))
def test_the_perf_source_sees_a_sleep(direction):
    report = summary("--source=perf", "--", "sleep", "0.1", prefix=shifted(direction))
    sleeper = row(report, "threads", comm="sleep")
    assert sleeper["sleep_ns"] >= 95 * MS and sleeper["exited"], sleeper


@each(*SHIFTS)
def test_tracepoints_and_perf_counters_count(direction):
    report = summary("-e", "syscalls:sys_enter_clock_nanosleep", "--perf-counter=faults", "--",
                     "sleep", "0.01", prefix=shifted(direction))
    equal(row(report, "events", comm="sleep")["count"], 1, "hits")
    assert row(report, "threads", comm="sleep")["perf"]["faults"] > 10


def both_ways(test):
    cases = [(who, direction) for who in ("tracetop", "program") for direction in SHIFTS]
    return each(*cases, slow=cases[1:3])(test)


def prefixes(case):
    """Those of tracetop and of its COMMAND, which in either case have different clocks."""
    if case[0] == "program":
        return (), shifted(case[1])
    return shifted(case[1]), ("nsenter", f"--time=/proc/{os.getpid()}/ns/time")


@both_ways
def test_a_short_programs_counter_counts_from_its_initial_value(case):
    outer, inner = prefixes(case)
    report = summary("--", *inner, workload("counter_app"), "add", 5, prefix=outer)
    equal(row(report, "counters", name="orders")["delta"], 5, "the delta")


@both_ways
def test_ust_spans_keep_their_length(case):
    apps.need_lttng()
    outer, inner = prefixes(case)
    report = summary("-u", "work:*", "--span=work:begin,work:end", "--", *inner, workload("ust_app"), "spans", 20, prefix=outer)
    equal(sum(r["count"] for r in rows(report, "events", name="work:end")), 20, "ends")
    (span,) = report["tables"]["spans"]
    # Each lasts at least 4 ms.
    assert span["count"] == 20 and span["total_ns"] >= 80 * MS, span


@each(*SHIFTS, slow=("ahead",))
def test_ust_events_of_a_namespace_that_has_gone_are_still_counted(direction):
    apps.need_lttng()
    with observing("-u", "work:tick") as observer:
        observer.process.send_signal(signal.SIGSTOP)
        try:
            with waiting(*shifted(direction), workload("ust_app"), "ticks", 9, "wait") as app:
                resume(app)
                app.wait()
        finally:
            observer.process.send_signal(signal.SIGCONT)
        observer.until_notice("time namespace")
    equal(sum(r["count"] for r in observer.rows("events", name="work:tick")), 9, "ticks")


apps.isolate()
harness.main()
