"""Each kind of syscall on the real kernel, against what the program knows that it did."""
import platform

import harness
from harness import MS, each, equal, row, rows
from kernel import SOURCES, each_source, observe

KINDS = harness.workload("syscall_kinds")


def moved(report, **keys):
    files = rows(report, "files", **keys)
    return sum(f["read_bytes"] for f in files), sum(f["write_bytes"] for f in files)


def calls_and_errors(report, name):
    found = rows(report, "syscalls", name=name)
    return sum(r["calls"] for r in found), sum(r["errors"] for r in found)


def slept_ns(report, reason):
    return sum(r["total_ns"] for r in rows(report, "waits", comm="sleeper", reason=reason))


def on_each_source(*cases):
    return each(*[(source, *case) for source in SOURCES for case in cases],
                slow=[("perf", *case) for case in cases])


@each_source
def test_a_peek_moves_no_bytes(source):
    report, _ = observe(source, KINDS, "peek")
    equal(moved(report, kind="socket"), (1000, 1000))


def test_vmsplice_goes_either_way_and_tee_reads_nothing():
    report, _ = observe("bpf", KINDS, "pipes")
    equal(moved(report, kind="pipe"), (600, 600))


@each_source
def test_every_call_that_waits_for_the_disk_is_a_sync(source):
    # In memory, so that syncfs does not wait for the rest of the machine's dirty pages.
    with harness.scratch("/dev/shm") as folder:
        report, _ = observe(source, KINDS, "syncs", cwd=folder)
    equal(row(report, "processes")["syncs"], 3)


@each("libaio", "uring")
def test_asynchronous_bytes_are_those_that_completed(interface):
    with harness.scratch() as folder:
        report, _ = observe("bpf", KINDS, interface, cwd=folder)
    equal(moved(report, path=str(folder / "data")), (4196, 500))


@harness.slow
@each("libaio", "uring")
def test_asynchronous_bytes_are_unknown_to_perf(interface):
    with harness.scratch() as folder:
        report, _ = observe("perf", KINDS, interface, cwd=folder)
    process = row(report, "processes")
    equal((process["read_bytes"], process["write_bytes"]), (None, None))


@each_source
def test_socketcall_counts_as_the_call_that_it_makes(source):
    if platform.machine() != "x86_64":
        raise harness.Skip("socketcall is x86's")
    report, _ = observe(source, KINDS, "socketcall")
    equal([calls_and_errors(report, name) for name in ("send", "recv", "socketcall")],
          [(1, 0), (1, 0), (0, 0)])
    equal(row(report, "processes")["write_bytes"], 700)
    if source == "bpf":
        equal(moved(report, kind="socket"), (700, 700))


@each_source
def test_a_call_that_seccomp_refuses_has_failed(source):
    report, _ = observe(source, KINDS, "refused")
    equal(calls_and_errors(report, "getpriority"), (20, 20))


@on_each_source(("restart",), ("fail",))
def test_an_interrupted_call_fails_only_if_the_program_sees_it_fail(case):
    report, truth = observe(case[0], KINDS, "interrupted", case[1])
    equal(truth["errors"], 0 if case[1] == "restart" else 3)
    equal(calls_and_errors(report, "readv"), (4, truth["errors"]))
    equal(calls_and_errors(report, "rt_sigreturn"), (3, 0))


@each_source
def test_execveat_is_timed_and_exit_is_not(source):
    report, _ = observe(source, KINDS, "execveat")
    assert sum(r["total_ns"] for r in rows(report, "syscalls", name="execveat")) > 0
    leaving = row(report, "syscalls", name="exit_group")
    equal((leaving["calls"], leaving["errors"], leaving["total_ns"]), (1, 0, 0))


@each_source
def test_the_newest_syscalls_have_names(source):
    report, _ = observe(source, KINDS, "numbered", 470)
    equal(calls_and_errors(report, "listns"), (1, 1))


@harness.timing_dependent
@on_each_source(("uring", "poll"), ("semaphore", "ipc"), ("signal", "signal"))
def test_a_sleep_has_the_reason_of_its_call(case):
    source, kind, reason = case
    report, _ = observe(source, KINDS, "sleep", kind)
    assert slept_ns(report, reason) >= 50 * MS, rows(report, "waits", comm="sleeper")


@harness.timing_dependent
@each_source
def test_a_resumed_sleep_keeps_its_reason(source):
    report, _ = observe(source, KINDS, "resumed")
    assert slept_ns(report, "timer") >= 50 * MS, rows(report, "waits", comm="sleeper")
    equal(calls_and_errors(report, "clock_nanosleep")[1], 0)


harness.main()
