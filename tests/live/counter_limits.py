"""Every limit on counters: what passes it is counted and said, and one user cannot use it all."""
import os
import pathlib
import signal
import socket

import apps
import harness
from apps import observing, resume, waiting
from harness import TRACETOP, equal, rows, workload

APP = workload("counter_app")
CHILD_THAT_COUNTS_1 = ("fork", "add", 1, "exit")


def nested(count):
    """Steps that leave this many more processes alive, each with a page."""
    return ("fork", "add", 1) * count + ("wait",)


def orders(report):
    return sum(row["value"] for row in rows(report, "counters", name="orders"))


def left_out(observer):
    return sum(report["counters_left_out"] for report in observer.reports)


def test_every_short_lived_child_is_counted():
    harness.need_root()
    (report,), _ = harness.reports("--summary", "-T", "counters", "-d", "20ms", "--", APP, *CHILD_THAT_COUNTS_1 * 500)
    equal((orders(report), report["counters_left_out"]), (500, 0), "orders, and those left out")


@harness.slow
def test_children_that_the_socket_refused_are_said_to_be_missing():
    harness.need_root()
    children = int(pathlib.Path("/proc/sys/net/core/somaxconn").read_text()) + 50
    with observing() as observer, waiting(APP, "wait", *CHILD_THAT_COUNTS_1 * children) as app:
        observer.process.send_signal(signal.SIGSTOP)
        try:
            resume(app)
            app.stdout.read()
        finally:
            observer.process.send_signal(signal.SIGCONT)
        observer.until_notice("faster than tracetop could take their pages")
    seen = sum(row["value"] for row in observer.rows("counters", name="orders", exited=True))
    assert children - 100 < seen < children and left_out(observer) > 0, (seen, left_out(observer))


def test_counters_without_a_slot_are_counted_as_left_out():
    harness.need_root()
    (report,), _ = harness.reports("--summary", "-T", "counters", "--", APP, "many", 1100)
    equal((len(report["tables"]["counters"]), report["counters_left_out"]), (1023, 1102 - 1023))


def test_a_program_whose_page_never_arrives_is_counted_as_left_out():
    harness.need_root()
    with observing() as observer:
        # In these tests' own network namespace, the first address is their own observer's.
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect("\0tracetop-counters/0")
        observer.until_notice("sent none")
    equal(left_out(observer), 1, "those left out")


@harness.slow
def test_a_user_who_fills_the_table_gives_way_to_another():
    """tracetop's probes hold descriptors too, so half of the limit would be more than is free."""
    harness.need_root()
    with observing() as observer:
        limit = len(os.listdir(f"/proc/{observer.process.pid}/fd")) + 240
    with apps.as_nobody("counter_app") as (nobody, _), \
            observing(command=("prlimit", f"--nofile={limit}:{limit}", TRACETOP)) as observer, \
            waiting(*nobody, "./counter_app", *nested(260)):
        observer.until_notice("other processes have counters")
        with waiting(APP, "add", 7, "wait") as app:
            observer.until_row("counters", pid=app.pid, name="orders", value=7)
        assert "Too many open files" not in observer.notices(), observer.notices()
    assert left_out(observer) >= 2 * (261 - 130), left_out(observer)


def reads_of_the_capture_thread(pid):
    thread, = (thread for thread in pathlib.Path(f"/proc/{pid}/task").iterdir()
               if (thread / "comm").read_text() == "tracetop-ingest\n")
    return next(int(line.split()[1]) for line in (thread / "io").read_text().splitlines()
                if line.startswith("syscr"))


def test_pages_cost_the_capture_thread_no_reads():
    harness.need_root()
    with waiting(APP, *nested(200)), observing() as observer:
        observer.until(lambda report: orders(report) == 200, "every page")
        before, first = reads_of_the_capture_thread(observer.process.pid), len(observer.reports)
        observer.until(lambda _: len(observer.reports) == first + 5, "five intervals")
        reads = reads_of_the_capture_thread(observer.process.pid) - before
    assert reads < 400, f"{reads} reads in 5 intervals with 200 pages"


def test_no_counters_opens_no_socket_and_shows_none():
    harness.need_root()
    with waiting(APP, "add", 1, "wait"), observing("--no-counters") as observer:
        assert "tracetop-counters" not in pathlib.Path(f"/proc/{os.getpid()}/net/unix").read_text()
    equal(observer.rows("counters"), [])


apps.isolate()
harness.main()
