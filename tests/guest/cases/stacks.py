"""The stack probes on the guest's kernel, whose verifier and hooks differ from this machine's."""
import os

import apps
import guest
import harness
from stack_cases import build, has, time_in

PROGRAM = "./stack_loads"


def prepare(folder):
    build(folder)


def await_stack(observer, kind, *names):
    observer.until(lambda report: time_in(report, kind, *names), f"a {kind} stack with {names}")


def observing(source):
    return apps.observing(*guest.options(source), "-d", "300ms", "-p", os.getpid(), "--syscalls=off",
                          tables="stacks")


@harness.each(*guest.SOURCES)
def test_a_running_thread(source):
    with observing(source) as observer, harness.started(PROGRAM, "three-to-one", 200_000):
        await_stack(observer, "cpu", "heavy", "main")
        assert "refuses" not in observer.notices(), observer.notices()


if guest.HAS_BPF:
    def test_a_thread_that_fell_asleep_before_the_start():
        with apps.waiting(PROGRAM, "parked", 2), observing("bpf") as observer:
            await_stack(observer, "sleep", "below_a_buffer", "park")

    def test_sleeps_that_are_too_short_for_the_scan():
        with observing("bpf") as observer, harness.started(PROGRAM, "naps", 1000, 50_000):
            observer.until(lambda report: any(has(row, "long_nap", "main") and row["count"] > 10 for row in
                                              harness.rows(report, "stacks", kind="sleep")), "short sleeps")
