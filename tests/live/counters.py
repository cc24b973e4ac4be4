"""Counters of real programs, as the real binary shows them."""
import os
import pathlib
import signal
import struct
import subprocess

import apps
import harness
from apps import observing, resume, waiting
from harness import BUILD, SOURCE, each, equal, row, rows, started, workload

APP = workload("counter_app")
LOADER = (workload("counter_loader"), workload(".libs/counter_plugin.so"))


def run_app(*command):
    (report,), printed = harness.reports("--summary", "-T", "counters", "--", *command)
    return report, printed.split()


def orders(observer, pid, **keys):
    return observer.until_row("counters", pid=pid, provider="shop", name="orders", **keys)


def test_four_threads_move_the_value_and_it_is_exact_after_sigkill():
    with observing() as observer, waiting(APP, "wait", "four", 10_000_000, "wait") as app:
        # A counter that is found an interval after its start has no change in that interval.
        orders(observer, app.pid, value=0)
        resume(app)
        apps.reach_wait(app)
        app.kill()
        last = orders(observer, app.pid, exited=True)
    equal((last["value"], last["comm"]), (40_000_000, "counter_app"))
    seen = observer.rows("counters", pid=app.pid, name="orders")
    values = [r["value"] for r in seen]
    assert values == sorted(values) and len(set(values)) >= 3, values
    equal(sum(r["delta"] for r in seen[1:]), 40_000_000, "the sum of the changes")


def test_a_program_that_started_first_is_found():
    with waiting(APP, "add", 41, "wait", "add", 1, "wait") as app, observing() as observer:
        assert not orders(observer, app.pid, value=41)["delta"], "an old count is no change"
        observer.until_row("counters", pid=app.pid, name="stock", value=500, exited=False)
        resume(app)
        equal(orders(observer, app.pid, value=42)["delta"], 1)


@each("exit", "kill")
def test_programs_that_live_for_a_moment_are_exact(end):
    report, _ = run_app("sh", "-c", f"for i in $(seq 150); do {APP} add $i {end}; done; true")
    found = rows(report, "counters", name="orders", comm="counter_app", exited=True)
    equal(sorted(r["value"] for r in found), list(range(1, 151)))


@each((["add", 9, "set", 40, "add", -45], -5), (["crowd", 3, "set", 1, "crowd", 2], 2001),
      (["set", 2**63 - 1, "add", 1], -2**63), (["crowd", 1100], 1_100_000))
def test_arithmetic(case):
    equal(row(run_app(APP, *case[0])[0], "counters", name="orders")["value"], case[1])


@each("counter_app", "counter_app_portable")
def test_signal_handlers_lose_no_increment(name):
    report, (total,) = run_app(workload(name), "signals", 3000)
    equal(row(report, "counters", name="orders")["value"], int(total))


def test_rows_of_ended_threads_are_reused():
    with waiting(APP, "churn", 3000, "wait") as app, observing() as observer:
        orders(observer, app.pid, value=3000)
        (page,) = [fd for fd in pathlib.Path(f"/proc/{app.pid}/fd").iterdir()
                   if "tracetop-counters" in os.readlink(fd)]
        (rows_used,) = struct.unpack_from("=I", page.read_bytes(), 20)
    assert rows_used < 50, rows_used


def test_a_forked_child_counts_for_itself():
    report, (child,) = run_app(APP, "add", 100, "fork", "close", "add", 3, "exit", "add", 20)
    values = {r["pid"] == int(child): r["value"] for r in rows(report, "counters", name="orders")}
    equal(values, {True: 3, False: 120})
    equal(row(report, "counters", pid=int(child), name="stock")["value"], 500)


def test_a_child_that_counts_nothing_has_no_rows():
    report, (child,) = run_app(APP, "fork", "exit")
    equal((len(rows(report, "counters", name="orders")), rows(report, "counters", pid=int(child))),
          (1, []))


def test_exec_ends_the_counters():
    with observing() as observer, waiting(APP, "add", 5, "exec", "add", 2, "wait") as app:
        orders(observer, app.pid, value=2, exited=False)
        equal([r["value"] for r in observer.rows("counters", pid=app.pid, name="orders",
                                                 exited=True)], [5])


def test_closing_the_descriptor_ends_nothing():
    with observing() as observer, waiting(APP, "close", "add", 8, "wait") as app:
        equal(orders(observer, app.pid, value=8)["exited"], False)


def tell(loader, *lines):
    for line in lines:
        resume(loader, line)
        equal(loader.stdout.readline(), line + "\n")


@harness.slow
@each((), ("unshare", "--net"))
def test_dlopen_long_after_the_start_and_reloading(prefix):
    if prefix:
        harness.need_root()
    with observing() as observer, started(*prefix, *LOADER, stdin=subprocess.PIPE) as loader:
        observer.until(lambda _: len(observer.reports) > 15, "a while")
        tell(loader, "load", "call", "call")
        observer.until_row("counters", pid=loader.pid, value=109, exited=False)
        tell(loader, "unload")
        observer.until_row("counters", pid=loader.pid, value=1109, exited=True)
        tell(loader, "load", "call")
        observer.until_row("counters", pid=loader.pid, value=108, exited=False)


def test_slots_of_unloaded_counters_are_reused_and_not_shown():
    with started(*LOADER, stdin=subprocess.PIPE) as loader:
        tell(loader, *["load", "unload"] * 1100, "load", "call")
        with observing() as observer:
            observer.until_row("counters", pid=loader.pid, value=108, exited=False)
    equal(observer.rows("counters", pid=loader.pid, exited=True), [])


def test_cxx_constructors_destructors_and_extern():
    report, _ = run_app(workload("counter_mixed"))
    equal({r["name"]: r["value"] for r in rows(report, "counters")},
          {"objects": 116, "calls": 1110})


def test_too_many_counters_are_said():
    with observing() as observer, waiting(APP, "many", 1500, "wait") as app:
        observer.until_notice("more than 1023 counters")
        observer.until(lambda r: len(rows(r, "counters", pid=app.pid, value=1)) == 1021, "the rest")


def test_a_small_file_size_limit_does_not_kill_the_program():
    subprocess.run(["prlimit", "--fsize=100000", APP, "add", "1", "set", "2"], check=True)


def test_observers_are_independent():
    with observing() as stopped, observing() as killed, observing() as running:
        stopped.process.send_signal(signal.SIGSTOP)
        try:
            with waiting(APP, "add", 6, "wait", "add", 1) as app:
                orders(killed, app.pid, value=6)
                killed.process.kill()
                killed.process.wait()
                resume(app)
                orders(running, app.pid, value=7, exited=True)
        finally:
            stopped.process.send_signal(signal.SIGCONT)
        orders(stopped, app.pid, value=7, exited=True)


def test_a_user_without_privileges_sees_only_their_own():
    with apps.as_nobody("counter_app") as (nobody, _), \
            waiting(*nobody, "./counter_app", "add", 1, "wait") as before, \
            observing(command=(*nobody, "./tracetop")) as observer, \
            waiting(APP, "wait") as roots, \
            waiting(*nobody, "./counter_app", "add", 2, "wait") as after:
        orders(observer, before.pid, value=1)
        after.kill()
        orders(observer, after.pid, value=2, exited=True)
        equal(observer.rows("counters", pid=roots.pid), [])
        assert "sudo" in observer.notices()


@harness.slow
@each(("cc", "-std=c99", "-xc"), ("c++", "-std=c++11", "-xc++"))
def test_the_example_builds_against_the_installed_library(compiler):
    with harness.scratch() as root:
        subprocess.run(["make", "-s", "-C", BUILD, f"DESTDIR={root}", "install-libLTLIBRARIES",
                        "install-tracetopincludeHEADERS", "install-counter-pc"],
                       check=True, capture_output=True)
        (pc,) = root.rglob("tracetop-counter.pc")
        flags = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", "tracetop-counter"], text=True,
            env={**os.environ, "PKG_CONFIG_PATH": str(pc.parent),
                 "PKG_CONFIG_SYSROOT_DIR": str(root)}).split()
        subprocess.run([*compiler, "-D_POSIX_C_SOURCE=200809L", "-Wall", "-Wextra", "-Wundef",
                        "-Werror", "-Wno-missing-field-initializers", SOURCE / "examples/shop.c",
                        "-o", root / "shop", *flags, "-Wl,--allow-shlib-undefined"], check=True)
        assert b"TRACETOP_COUNTER_1" in (root / "shop").read_bytes()


apps.isolate()
harness.main()
