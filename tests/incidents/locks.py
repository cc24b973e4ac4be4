"""Waits for the locks of C programs and of the kernel are named, with whoever holds them."""
import contextlib
import json
import os
import subprocess

import harness
import incidents
from harness import S

TABLES = "findings,locks"
THRESHOLD_NS = S // 5


def watching(*options):
    return incidents.watching(*options, tables=TABLES)


@contextlib.contextmanager
def staged(*args, program=None, prefix=()):
    """Gives the workload's process, and what it says of the cause."""
    with harness.started(*prefix, program or harness.workload("locks"), *args,
                         stdin=subprocess.PIPE) as process:
        yield process, json.loads(process.stdout.readline())


@contextlib.contextmanager
def built_with_musl():
    harness.need_programs("musl-gcc")
    with harness.scratch() as folder:
        subprocess.run(["musl-gcc", "-O1", "-g", "-static", "-D_GNU_SOURCE", "-I", harness.SOURCE / "src",
                        "-o", folder / "locks", harness.SOURCE / "tests/workloads/locks.c"], check=True)
        yield folder / "locks"


def check_long_holds(kind, words):
    with watching() as watch, staged("hold", kind, 400, "-") as (process, cause):
        watch.finding("contended-lock", cause_tid=cause["holder"], victims=4, function="reload_config",
                      says=[f"in get_item for {words}, held by reloader ({cause['holder']}), asleep in"])
        watch.row("locks", pid=process.pid, address=cause["address"], holder_tid=cause["holder"],
                  holder_function="reload_config", waiter_function="get_item")


@harness.each("mutex", "inheriting", "robust", slow=("inheriting", "robust"))
def test_a_mutex_that_is_held_in_a_sleep(kind):
    check_long_holds(kind, "a mutex")


@harness.each("writer", "reader")
def test_a_rwlock_that_is_held_by_a(kind):
    check_long_holds(kind, "a read-write lock")


@harness.each("mutex", "writer")
def test_the_locks_of_musl(kind):
    with built_with_musl() as program, watching() as watch, \
            staged("hold", kind, 400, "-", program=program) as (_, cause):
        watch.finding("contended-lock", cause_tid=cause["holder"], victims=4, says=["held by reloader"])
        watch.row("locks", kind="mutex" if kind == "mutex" else "rwlock", address=cause["address"],
                  holder_tid=cause["holder"])


def test_short_waits_add_up():
    with watching() as watch, staged("hold", "mutex", 4, "-") as (_, cause):
        watch.finding("contended-lock", cause_tid=cause["holder"], threshold_ns=THRESHOLD_NS,
                      says=["% of the time", "times for a mutex, held by reloader"])
        watch.row("locks", holder_tid=cause["holder"], holder_function="reload_config", waiter_function="get_item")


@harness.slow
def test_the_perf_source_names_the_holder_of_a_mutex():
    with watching("--source=perf", "--syscalls=on") as watch, staged("hold", "mutex", 400, "-") as (process, cause):
        watch.finding("contended-lock", cause_tid=cause["holder"], victims=4)
        watch.row("locks", pid=process.pid, holder_tid=cause["holder"], address=None)


def test_threads_that_take_turns_are_named_as_such():
    with watching() as watch, staged("turns") as (process, _):
        found = watch.finding("contended-lock", pid=process.pid, cause_pid=process.pid,
                              says=["held in turn by several threads such as reloader"])
        assert f"such as reloader ({found['cause_tid']})" in found["text"], found


def test_the_table_counts_and_times_each_wait():
    with watching() as watch, staged("counted", 50) as (process, truth):
        watch.pass_intervals()
        rows = watch.rows("locks", pid=process.pid, address=truth["address"], kind="mutex")
    harness.equal(sum(row["waits"] for row in rows), 50, "waits")
    harness.equal({row["holder_tid"] for row in rows}, {truth["holder"]}, "holders")
    assert truth["least_ns"] <= sum(row["total_ns"] for row in rows) <= truth["most_ns"], (truth, rows)


@harness.each("flock", "fcntl", "ofd", slow=("ofd",))
def test_a_file_lock(kind):
    with harness.scratch() as folder, watching() as watch, \
            staged("hold", kind, 400, folder / "db.lock") as (_, cause):
        watch.finding("contended-lock", cause_pid=cause["holder"], victims=4,
                      says=[f"a lock on {folder}/db.lock, held by reloader ({cause['holder']})"])
        watch.row("locks", kind="file", lock=f"{folder}/db.lock", holder_tid=cause["holder"])


@harness.each("semop", "semop-undo", slow=("semop-undo",))
def test_a_system_v_semaphore(kind):
    with watching() as watch, staged("hold", kind, 400, "-") as (_, cause):
        watch.finding("contended-lock", cause_pid=cause["holder"],
                      says=[f"a System V semaphore, held by reloader ({cause['holder']})"])


@harness.each("mutex", "flock")
def test_a_wait_that_began_before_tracetop_names_its_holder(kind):
    with harness.scratch() as folder, staged("hold", kind, 90_000, folder / "lock") as (_, cause), \
            watching() as watch:
        watch.finding("contended-lock", cause_tid=cause["holder"], ongoing=True, function="reload_config")


def check_deadlock(watch, cause, words="a mutex", since=0):
    writer, flusher = f"writer ({cause['writer']})", f"flusher ({cause['flusher']})"
    return watch.finding("deadlock", ongoing=True, victims=2, since=since,
                         says=[f"waits in commit for a mutex held by {flusher}",
                               f"waits in rotate for {words} held by {writer}"])


def test_a_deadlock_is_reported_while_it_lasts():
    with watching() as watch, staged("deadlock", "mutex") as (_, cause):
        first = watch.finding("deadlock", ongoing=True, threshold_ns=S // 2)
        later = check_deadlock(watch, cause, since=len(watch.reports) + 1)
        harness.equal(later["start_ns"], first["start_ns"], "its start")


@harness.each("mutex", "writer")
def test_a_deadlock_that_began_before_tracetop(kind):
    with staged("deadlock", kind) as (_, cause), watching() as watch:
        found = check_deadlock(watch, cause, "a mutex" if kind == "mutex" else "a read-write lock")
        assert found["text"].startswith("Deadlock for at least "), found


def test_owners_are_found_inside_a_pid_namespace():
    harness.need_root()
    with staged("deadlock", "mutex", prefix=("unshare", "--pid", "--mount-proc", "--kill-child")) as (parent, _), \
            watching() as watch:
        pid = incidents.children(parent.pid)[0]
        tids = {open(f"/proc/{tid}/comm", encoding="utf-8").read().strip(): tid
                for tid in os.listdir(f"/proc/{pid}/task")}
        check_deadlock(watch, tids)


def test_a_recording_has_the_same_deadlock():
    with harness.scratch() as folder:
        with staged("deadlock", "mutex") as (process, cause), watching("--record", folder / "trace") as watch:
            check_deadlock(watch, cause)
        report, _ = harness.summary("-p", process.pid, folder / "trace")
    assert f"flusher ({cause['flusher']})" in harness.row(report, "findings", kind="deadlock")["text"]
    harness.equal({row["holder_tid"] for row in harness.rows(report, "locks", kind="mutex", waiting=1)},
                  set(cause.values()), "holders")


@harness.each("mmap", "inode")
def test_a_lock_in_the_kernel(kind):
    words = "the process's memory map" if kind == "mmap" else "the kernel's lock on /memfd:journal"
    with watching() as watch, staged("kernel", kind) as (process, cause):
        watch.finding("kernel-lock", cause_tid=cause["holder"], says=["serve (", words])
        watch.row("locks", pid=process.pid, kind=kind, holder_tid=cause["holder"], address=None)


def test_a_pause_names_the_thread_that_ends_it():
    with watching() as watch, staged("pause") as (process, cause):
        watch.finding("paused", cause_tid=cause["holder"], victims=4,
                      says=[f"4 threads of locks ({process.pid}) were paused",
                            f"until collector ({cause['holder']}) released them"])


@harness.each("glibc", "musl", slow=("musl",))
def test_idle_pools_are_not_waiting(libc):
    with contextlib.ExitStack() as stack:
        program = stack.enter_context(built_with_musl()) if libc == "musl" else None
        process, _ = stack.enter_context(staged("pools", program=program))
        with watching() as watch:
            process.stdout.readline()
            process.stdout.readline()
        pids = [process.pid, *incidents.children(process.pid)]
    harness.equal([row["text"] for row in watch.rows("findings") if row["pid"] in pids and
                   row["kind"] in ("contended-lock", "deadlock", "paused", "long-lock")], [], "findings")


# A chain can rest on a single wake-up, which a virtual machine may delay or leave untraced.
harness.main(all_timing_dependent=True)
