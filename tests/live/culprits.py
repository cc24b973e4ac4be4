"""Blame and attribution where the obvious suspect is the wrong one, on the real kernel."""
import os
import pathlib
import signal
import subprocess

import harness
from harness import equal, row, rows
from kernel import EXACT, each_source, observe, watching

CULPRITS = harness.workload("culprits")


def one_interval(source, *options):
    harness.need_root()
    return harness.summary(f"--source={source}", *EXACT, "-d", "100ms", "-n", "1", *options)[0]


def proc_state(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text(encoding="ascii").rpartition(")")[2].split()[0]


@harness.timing_dependent
@each_source
def test_a_convoy_is_blamed_on_the_holder(source):
    report, truth = observe(source, CULPRITS, "convoy", 150)
    stalls = rows(report, "stalls", comm="waiter", kind="lock")
    equal(len(stalls), 8)
    assert any(stall["chain"][0]["comm"] == "waiter" for stall in stalls), "no waiter passed the lock on"
    for stall in stalls:
        equal(stall["culprits"][0]["tid"], truth["tid"])
        assert stall["culprits"][0]["ns"] >= truth["held_ns"], (stall, truth)
        equal(sum(culprit["ns"] for culprit in stall["culprits"]), stall["duration_ns"])


@harness.timing_dependent
@harness.each("bpf exit", "bpf kill", "perf exit", "perf kill", slow=("perf exit", "perf kill"))
def test_the_end_of_a_deadlocked_process_is_no_release(case):
    source, how = case.split()
    report, _ = observe(source, CULPRITS, "deadlock", how)
    stall = row(report, "stalls", comm="stuck", kind="lock")
    equal([culprit["kind"] for culprit in stall["culprits"]], ["signal"])
    equal([sleep["by"] for sleep in rows(report, "waits", comm="stuck", reason="lock")], ["signal"])
    assert not any("woke it" in finding["text"] for finding in rows(report, "findings", tid=stall["tid"]))


@harness.timing_dependent
@each_source
def test_a_wait_that_timed_out_says_so(source):
    report, _ = observe(source, CULPRITS, "time-out")
    for reason in ("futex", "poll"):
        equal([sleep["by"] for sleep in rows(report, "waits", comm="culprits", reason=reason)], ["timed out"])


@each_source
def test_a_stopped_process_is_stopped(source):
    with harness.started("sleep", "60") as before, harness.started("sleep", "60") as during:
        before.send_signal(signal.SIGSTOP)
        os.waitpid(before.pid, os.WUNTRACED)
        with watching(source, *EXACT, tables="processes") as observer:
            observer.until_row("processes", pid=before.pid, state="stopped")
            during.send_signal(signal.SIGSTOP)
            observer.until_row("processes", pid=during.pid, state="stopped")
            during.send_signal(signal.SIGCONT)
            observer.until_row("processes", pid=during.pid, state="sleeping")


@harness.timing_dependent
@each_source
def test_many_threads_of_one_command_are_one_culprit(source):
    report, _ = observe(source, CULPRITS, "crowd", 12)
    stalls = rows(report, "stalls", comm="victim", kind="wait")
    assert any((culprit["kind"], culprit["name"]) == ("command", "crowd")
               for stall in stalls for culprit in stall["culprits"]), stalls


@harness.timing_dependent
@each_source
def test_work_before_exec_is_the_old_programs(source):
    report, truth = observe(source, CULPRITS, "exec", 100)
    for table in ("commands", "processes", "threads"):
        wrapper = row(report, table, comm="wrapper")
        assert wrapper["run_ns"] + wrapper["unknown_ns"] >= 0.9 * truth["run_ns"], (wrapper, truth)
        assert row(report, table, comm="true")["run_ns"] < truth["run_ns"] / 2, report["tables"][table]
    equal({process["pid"] for process in report["tables"]["processes"]}, {truth["pid"]})


@each_source
def test_a_process_whose_leader_has_exited_keeps_its_name(source):
    name = f"headless{os.getpid()}"
    with harness.started(CULPRITS, "headless", name, stdin=subprocess.PIPE) as process:
        harness.wait_for(lambda: proc_state(process.pid) == "Z" and harness.has_thread(process.pid, "worker"),
                         "the leader's exit")
        for option in (f"--pid={process.pid}", f"--comm={name}"):
            found = row(one_interval(source, option), "processes", pid=process.pid)
            equal((found["comm"], found["exited"], found["threads"]), (name, False, 1))


@harness.timing_dependent
@harness.each("bpf 0", "bpf 5", "perf 0", "perf 5", slow=("perf 0", "perf 5"))
def test_user_and_system_time_are_those_of_getrusage(case):
    source, user_ms = case.split()
    report, truth = observe(source, CULPRITS, "faults", 400, user_ms, options=("-d", "100ms"))
    process = row(report, "processes", pid=truth["pid"])
    harness.near(100 * process["system_ns"] / (process["user_ns"] + process["system_ns"]),
                 100 * truth["system_us"] / (truth["user_us"] + truth["system_us"]), 5, "system time in %")


@harness.timing_dependent
@each_source
def test_short_lived_processes_are_traced_to_their_common_ancestor(source):
    report, truth = observe(source, CULPRITS, "build", 30, options=("-d", "60s"))
    text = row(report, "findings", kind="short-lived")["text"]
    assert "compiler" in text and f"builder ({truth['pid']})" in text, text


@harness.slow
@harness.timing_dependent
def test_exited_threads_are_folded_within_a_long_interval():
    harness.need_root()
    (report,), _ = harness.reports("-T", "threads,processes", "-d", "600s", *EXACT, "--",
                                   CULPRITS, "threads", 30000)
    equal(row(report, "processes", comm="culprits")["threads"], 30001)
    assert len(report["tables"]["threads"]) < 25000


harness.main()
