"""LTTng-UST events of real programs, through a real session daemon."""
import collections
import contextlib
import os
import pathlib
import re
import signal
import struct
import subprocess
import time

import apps
import harness
import traces
from apps import observing, reach_wait, resume, waiting
from harness import each, equal, near, row, rows, started, wait_for, workload

APP = workload("ust_app")
SHM = pathlib.Path("/dev/shm")
ONE_CPU = ("taskset", "-c", str(min(os.sched_getaffinity(0))))


def lttng(*args):
    return subprocess.run(["lttng", "--no-sessiond", *map(str, args)], capture_output=True,
                          text=True, check=False, timeout=60)


def daemon_runs():
    return lttng("list").returncode == 0


def sessions():
    return re.findall("<session><name>(.*?)</name>", lttng("--mi=xml", "list").stdout)


def assert_nothing_left():
    equal(list(SHM.glob("tracetop*")), [], "what is left in /dev/shm")
    assert not daemon_runs(), "a session daemon is left"


@contextlib.contextmanager
def users_daemon():
    apps.need_lttng()
    with started("lttng-sessiond", "--no-kernel", "--quiet") as daemon:
        try:
            wait_for(daemon_runs, "the session daemon")
            yield
        finally:
            daemon.terminate()
            daemon.wait()


@contextlib.contextmanager
def users_session(*rule):
    """An ordinary tracing session. Afterwards the list holds what Babeltrace prints of it."""
    lines = []
    with harness.scratch() as trace:
        for command in (("create", "users", "-o", trace),
                        ("enable-channel", "-u", "--subbuf-size=2M", "channel"),
                        ("enable-event", "-u", "-c", "channel", *rule), ("start",)):
            equal(lttng(*command).returncode, 0, command)
        yield lines
        lttng("destroy", "users")
        lines += subprocess.check_output(["babeltrace2", trace], text=True).splitlines()


def capture(*args):
    apps.need_lttng()
    (report,), _ = harness.reports("--summary", "-T", "events", *args)
    return report


def counts(report):
    total = collections.Counter()
    for found in rows(report, "events"):
        total[found["name"]] += found["count"]
    return total


def ticks(observer, pid):
    return sum(r["count"] for r in observer.rows("events", pid=pid, name="work:tick"))


def lost(observer):
    return sum(report["lost_events"] for report in observer.reports)


def rings():
    return sorted(SHM.glob("tracetop-*/rings/ust/uid/0/*/events_*"))


def test_200_tracef_events_arrive_and_nothing_is_left():
    report = capture("-u", "lttng_ust_tracef:*", "--", APP, "tracef", 200)
    found = row(report, "events")
    equal((found["name"], found["comm"], found["count"], found["last"]["msg"]),
          ("lttng_ust_tracef:event", "ust_app", 200, "message 200 of 200 é"))
    assert_nothing_left()


@harness.slow
def test_the_libc_wrapper_counts_as_babeltrace_does():
    """The program is running before either session, since joining one allocates too."""
    script = "echo waiting; read; for i in {1..2000}; do x=$x$i; done; echo waiting; read"
    preload = {**os.environ, "LD_PRELOAD": "liblttng-ust-libc-wrapper.so.1"}
    with users_daemon(), waiting("bash", "-c", script, env=preload) as shell, \
            observing("-u", "lttng_ust_libc:*") as observer:
        with users_session("lttng_ust_libc:*", f"--filter=$ctx.vtid == {shell.pid}") as lines:
            quiet_ns = time.monotonic_ns() + harness.S
            observer.until(lambda r: r["start_ns"] > quiet_ns and not counts(r), "quiet")
            observer.reports.clear()
            resume(shell)
            reach_wait(shell)
            shell.kill()
            shell.wait()
    expected = collections.Counter(re.search(r"lttng_ust_libc:\w+", line)[0] for line in lines)
    assert expected["lttng_ust_libc:malloc"] > 2000, expected
    equal(sum(map(counts, observer.reports), collections.Counter()), expected)


def test_a_session_that_no_program_joined_ends_cleanly():
    with users_daemon():
        equal(harness.run("--summary", "-u", "a:b", "--", "true").stderr.count("not answer"), 0)
        equal(sessions(), [])
    assert_nothing_left()


def test_counter_events_show_in_an_ordinary_session():
    with users_daemon(), users_session("tracetop_counter:*") as lines, started(
            workload("counter_app"), "add", 5, "flush", "set", 40, "add", 2) as app:
        equal(app.wait(), 0)
    pattern = r'counter:(\w+): .*provider = "shop", name = "orders", pid = (\d+), value = (\d+)'
    equal(re.findall(pattern, "\n".join(lines)),
          [(name, str(app.pid), str(value))
           for name, value in (("created", 0), ("report", 5), ("report", 40), ("destroyed", 42))])


def test_the_default_trace_on_disk_reads_as_babeltrace_prints_it():
    """It is CTF 2 from LTTng 2.15 on."""
    with users_daemon(), harness.scratch() as trace:
        for command in (("create", "users", "-o", trace), ("enable-event", "-u", "-a"),
                        ("add-context", "-u", "-t", "vpid", "-t", "vtid", "-t", "procname"), ("start",)):
            equal(lttng(*command).returncode, 0, command)
        with started(APP, "spans", 30, "ticks", 500, "tracef", 3) as app:
            equal(app.wait(), 0)
        lttng("destroy", "users")
        printed = subprocess.check_output(["babeltrace2", trace], text=True)
        fast, slow = (traces.read(trace, decoder)[0] for decoder in traces.DECODERS)
    equal(counts(fast), collections.Counter(re.findall(r" (\w+:\w+): {", printed)))
    message = row(fast, "events", name="lttng_ust_tracef:event")
    equal((counts(fast)["work:tick"], message["pid"], message["comm"], message["last"]["msg"]),
          (500, app.pid, "ust_app", "message 3 of 3 é"))
    equal(rows(slow, "events"), rows(fast, "events"))


@each((["work:*", "!work:end"], {"work:begin": 3, "work:tick": 5}),
      (["work:*", "work:tick", "*:t*k"], {"work:begin": 3, "work:end": 3, "work:tick": 5}),
      (["work:[be]*", "!work:beg?n"], {"work:end": 3}), (["w?rk:???"], {"work:end": 3}),
      (["!lttng*", "*", "!*:begin"], {"work:end": 3, "work:tick": 5}))
def test_patterns(case):
    options = [f"--ust={pattern}" for pattern in case[0]]
    equal(counts(capture(*options, "--", APP, "spans", 3, "ticks", 5)), case[1])


def test_binaries_are_listed_only_if_asked_for():
    assert counts(capture("-u", "*", "--", APP))["lttng_ust_statedump:bin_info"] > 2


def test_a_pattern_that_matches_nothing_says_so():
    with users_daemon(), waiting(APP, "wait"):
        said = harness.run("--summary", "-u", "work:tock", "-u", "work:tick", "--", "true").stderr
    assert "'work:tock' matches no" in said and "work:tick" not in said, said


@each("", "!", "!work:*", "x" * 256)
def test_a_wrong_pattern_is_refused(pattern):
    apps.need_lttng()
    assert "--ust" in harness.run("-b", "-n1", "-u", pattern, status=2).stderr


def test_a_missing_daemon_is_named():
    apps.need_lttng()
    done = harness.run("-b", "-u", "a:b", status=1, env={**os.environ, "PATH": "/nowhere"})
    assert "lttng-tools" in done.stderr, done.stderr
    assert_nothing_left()


@each("LTTng-UST", "a library that emits nothing", slow=("a library that emits nothing",))
def test_check_needs_an_event_to_arrive(library):
    apps.need_lttng()
    with apps.as_nobody() as (nobody, home):
        if library != "LTTng-UST":
            subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", home / "liblttng-ust.so.1"],
                           check=True)
        printed = harness.run("--check", prefix=nobody, program="./tracetop", status=1).stdout
    verdict = "yes" if library == "LTTng-UST" else "no: a tracing session starts, but"
    assert re.search(f"^--ust +{verdict}", printed, re.M), printed
    assert_nothing_left()


def test_an_event_larger_than_a_read_is_whole():
    report = capture("-u", "work:*", "--", *ONE_CPU, APP, "ticks", 9, "bytes", 100000, "ticks", 9)
    equal(counts(report), {"work:tick": 18, "work:bytes": 1})
    equal(row(report, "events", name="work:bytes")["last"]["_data_length"], 100000)


def test_an_event_too_large_for_the_ring_is_counted_as_lost():
    apps.need_lttng()
    with observing("-u", "work:*", "--buffer-size=4M") as observer:
        with waiting(*ONE_CPU, APP, "bytes", 1 << 20, "ticks", 20000, "wait") as app:
            observer.until_notice("discarded")
    equal(ticks(observer, app.pid), 20000)
    assert lost(observer) >= 1


def test_overwritten_events_are_counted_as_lost():
    apps.need_lttng()
    with observing("-u", "work:tick", "--buffer-size=4M") as observer:
        observer.process.send_signal(signal.SIGSTOP)
        with waiting(*ONE_CPU, APP, "ticks", 1_000_000, "wait") as app:
            observer.process.send_signal(signal.SIGCONT)
            observer.until_notice("overwritten")
    equal(observer.rows("events", pid=app.pid)[-1]["last"]["number"], 1_000_000)
    assert ticks(observer, app.pid) < 100_000
    assert lost(observer) > 0.97 * (1_000_000 - ticks(observer, app.pid))


def test_a_program_that_was_running_can_be_chosen_from():
    apps.need_lttng()
    with users_daemon(), waiting(APP, "wait", "spans", 5000) as app:
        resume(app)
        offered, *seen = subprocess.check_output([workload("ust_chooser"), "work:end"],
                                                 text=True).splitlines()
        equal(sessions(), [])
    equal([name for name in offered.split() if name.startswith("work:")],
          ["work:begin", "work:bytes", "work:end", "work:tick"])
    equal(seen, ["work:end"] * 10)


def await_new_session(observer, old):
    observer.until(lambda _: len(sessions()) == 1 and sessions() != old, "a new session")


def test_a_writer_that_dies_in_mid_event_is_recovered_from():
    apps.need_lttng()
    with observing("-u", "work:*") as observer, \
            waiting(*ONE_CPU, APP, "ticks", 10, "wait", "ticks", 1000, "wait") as app:
        old = sessions()
        equal(subprocess.run([*ONE_CPU, APP, "die"], check=False).returncode, -signal.SIGKILL)
        observer.until_notice("in the middle of a UST event")
        await_new_session(observer, old)
        resume(app)
        reach_wait(app)
    equal(ticks(observer, app.pid), 1010)
    assert lost(observer) >= 1
    assert_nothing_left()


@harness.slow
def test_other_cpus_lose_and_repeat_nothing_meanwhile():
    apps.need_lttng()
    if len(os.sched_getaffinity(0)) < 2:
        raise harness.Skip("needs two CPUs")
    with observing("-u", "work:*") as observer, started(
            "taskset", "-c", max(os.sched_getaffinity(0)), APP, "slow", 250) as app:
        old = sessions()
        subprocess.run([*ONE_CPU, APP, "die"], check=False)
        await_new_session(observer, old)
        observer.until(lambda _: app.poll() is not None, "its end")
    near(ticks(observer, app.pid), 250, 1)


def test_a_death_just_before_the_end_is_reported():
    report = capture("-u", "work:*", "--", *ONE_CPU, "sh", "-c", f"{APP} die; {APP} ticks 100")
    assert report["lost_events"] >= 50, report


def truncate(ring):
    ring.truncate(0)


def move_the_producer_back(ring):
    (offset,) = struct.unpack("=I", os.pread(ring.fileno(), 4, 32))
    os.pwrite(ring.fileno(), bytes(8), offset)


def scribble(ring):
    os.pwrite(ring.fileno(), b"\x7f" * 4096, 0)


@each("truncate", "move_the_producer_back", "scribble")
def test_a_damaged_ring_is_dropped_and_replaced(damage):
    apps.need_lttng()
    with observing("-u", "work:tick") as observer:
        subprocess.run([*ONE_CPU, APP, "ticks", "5"], check=True, capture_output=True)
        observer.until_row("events", name="work:tick")
        old = sessions()
        with open(rings()[0].with_name(f"events_{ONE_CPU[-1]}"), "r+b") as ring:
            globals()[damage](ring)
        observer.until_notice("dropped the UST ring of user 0")
        await_new_session(observer, old)
        with waiting(*ONE_CPU, APP, "ticks", 7, "wait") as app:
            observer.until(lambda _: ticks(observer, app.pid) == 7, "events in the new ring")
    assert_nothing_left()


def test_a_session_that_is_destroyed_from_outside_is_replaced():
    apps.need_lttng()
    with observing("-u", "work:tick") as observer:
        old = sessions()
        lttng("destroy", "--all")
        observer.until_notice("ended from outside")
        with started(APP, "slow", 3000) as app:
            observer.until_row("events", pid=app.pid)
        assert sessions() != old


@each((), ("-u", "a:b"))
def test_the_next_run_removes_what_a_sigkill_left(options):
    apps.need_lttng()
    with observing("-u", "work:tick") as observer:
        subprocess.run([APP], check=True)
        observer.process.kill()
        observer.process.wait()
    assert rings() and sessions()
    harness.run("--summary", *options, "--", "true")
    assert_nothing_left()


def test_the_last_of_two_observers_stops_the_daemon():
    apps.need_lttng()
    with observing("-u", "work:tick") as first, observing("-u", "work:tick") as second:
        with waiting(APP, "ticks", 30, "wait", "ticks", 12, "wait") as app:
            first.finish()
            resume(app)
            reach_wait(app)
    equal((ticks(first, app.pid), ticks(second, app.pid)), (30, 42))
    assert_nothing_left()


def test_root_sees_other_users():
    apps.need_lttng()
    with apps.as_nobody("ust_app") as (nobody, _):
        equal(counts(capture("-u", "work:*", "--", *nobody, "./ust_app", "ticks", 12)),
              {"work:tick": 12})


def test_a_user_without_privileges_sees_their_own():
    apps.need_lttng()
    with apps.as_nobody("ust_app") as (nobody, home):
        with observing("-u", "lttng_ust_tracef:*", command=(*nobody, "./tracetop")) as observer:
            with waiting(*nobody, "./ust_app", "tracef", 200, "wait") as app:
                observer.until_row("events", pid=app.pid)
            assert "sudo" in observer.notices()
        equal(sum(r["count"] for r in observer.rows("events")), 200)
        equal(list(home.glob(".lttng/*.pid")), [], "the user's daemon")
    assert_nothing_left()


apps.isolate()
harness.main()
