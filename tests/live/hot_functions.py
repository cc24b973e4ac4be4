"""Real programs' time by function, in reports, in findings and on the screen."""
import contextlib
import functools
import json
import os
import subprocess
import tempfile

import harness
import incidents
import profiles
import terminal
from harness import MS, equal, near

FOLDER = tempfile.TemporaryDirectory(prefix="tracetop-test-")


@functools.cache
def program():
    """known_stacks.c as distributions would build it: optimised, and without frame pointers."""
    harness.need_root()
    path = os.path.join(FOLDER.name, "known_stacks")
    subprocess.run(["gcc", "-O2", "-g", "-fomit-frame-pointer", "-fno-ipa-sra", "-fno-ipa-cp",
                    "-pthread", "-D_GNU_SOURCE", "-I", harness.SOURCE / "src", "-o", path,
                    harness.SOURCE / "tests/workloads/known_stacks.c"], check=True)
    return path


@contextlib.contextmanager
def running(*args):
    with harness.started(program(), *args) as process:
        process.stdout.readline()
        yield process


@contextlib.contextmanager
def ahead_of_other_work():
    """A thread that gets little of a CPU counts as a victim, and not as busy."""
    before = os.getpriority(os.PRIO_PROCESS, 0)
    os.setpriority(os.PRIO_PROCESS, 0, -10)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, before)


def test_time_is_shared_as_the_program_measured_it():
    with harness.scratch() as folder:
        (live,), printed = harness.reports(
            "--summary", "-T", "stacks,functions,processes,cpus", "--syscalls=off", "--sample-rate=499",
            "--record", folder / "recording", "--", program(), "alternate", 2000)
        stacks = profiles.folded(harness.run("-f", "folded", folder / "recording").stdout)
        harness.run("-f", "pprof", "-o", folder / "pprof", folder / "recording")
        top = profiles.pprof_top(folder / "pprof", "-tagfocus=comm=known_stacks")
    truth = json.loads(printed.splitlines()[-1])
    found = {name: harness.row(live, "functions", function=name) for name in truth}
    share, true_share = (100 * times["three_quarters"] / sum(times.values()) for times in (
        {name: row["total_ns"] for name, row in found.items()}, truth))
    near(share, true_share, 12, "the percentage in three_quarters")
    pid = found["three_quarters"]["pid"]
    equal(sum(row["total_ns"] for row in harness.rows(live, "stacks", pid=pid, kind="cpu")),
          sum(row["run_ns"] for row in harness.rows(live, "processes", pid=pid)), "the stacks' sum")
    frames = harness.rows(live, "stacks", function="three_quarters")[0]["frames"]
    equal([frame["function"] for frame in frames[:2]], ["three_quarters", "alternate"])
    assert frames[0]["file"].endswith("known_stacks.c") and frames[0]["line"], frames[0]
    for name, row in found.items():
        near(sum(us for stack, us in stacks.items() if name in stack.split(";")),
             row["total_ns"] / 1000, 100, f"the folded microseconds of {name}")
        near(top[name][1], row["total_ns"] / MS, 1, f"pprof's milliseconds of {name}")


def test_sleeps_have_stacks_even_if_they_began_earlier():
    with running("sleep") as process, incidents.watching(tables="stacks,functions") as watch:
        def fills_an_interval(function):
            def find(report):
                rows = harness.rows(report, "functions", pid=process.pid, function=function)
                return rows and rows[0]["sleep_ns"] > (report["end_ns"] - report["start_ns"]) / 2
            return find

        watch.until(fills_an_interval("sleep_for_long"), "the long sleep")
        watch.until(fills_an_interval("nap_often"), "the short sleeps")
        frames = watch.row("stacks", pid=process.pid, function="sleep_for_long")["frames"]
    assert "sleep_in_two_ways" in [frame["function"] for frame in frames], frames


def test_hot_code_names_the_function_and_its_caller():
    with ahead_of_other_work(), incidents.watching(interval="500ms") as watch, \
            running("alternate", 60000) as process:
        watch.finding("hot-code", says=["in three_quarters, called from alternate"],
                      cause_pid=process.pid, function="three_quarters")


def test_busy_poll():
    with ahead_of_other_work(), incidents.watching(interval="500ms") as watch, \
            running("poll") as process:
        watch.finding("busy-poll", says=["in epoll_wait calls that found nothing"],
                      cause_pid=process.pid, function="poll_for_events")


def test_calls_that_move_data_are_no_busy_poll():
    with ahead_of_other_work(), incidents.watching(interval="500ms") as watch, \
            running("messages") as process:
        watch.finding("hot-code", cause_pid=process.pid, function="pass_messages")
        watch.pass_intervals(1)
    equal(watch.rows("findings", kind="busy-poll"), [])


SPINNERS = {
    "python": lambda: incidents.python("def spin_here():\n    while True: pass\nspin_here()\n"),
    "go": lambda: incidents.go("""package main
        var sum int
        //go:noinline
        func spin_here() { for { sum++ } }
        func main() { spin_here() }"""),
    "node": lambda: incidents.node("""
        function spin_here() { let x = 0; for (let i = 0; i < 1e8; i++) x ^= i; return x }
        for (;;) spin_here()""", "--perf-basic-prof", "--no-turbo-inlining"),
}


@harness.each(*SPINNERS, slow=("go", "node"))
def test_the_first_screen_names_a_spinning_function(language):
    harness.need_root()
    with ahead_of_other_work(), SPINNERS[language]() as spinner, \
            terminal.tracetop("-p", spinner.pid, size=(120, 30)) as screen:
        try:
            screen.wait(r"of it in \S*spin_here")
            screen.keys("F")
            screen.wait(r"│\S*spin_here")
            screen.quit()
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"/tmp/perf-{spinner.pid}.map")


@harness.each("drill-down", "graph")
def test_the_screen_asks_where_a_process_sleeps(page):
    with running("sleep") as process, terminal.tracetop(
            "-p", process.pid, "-d", "250ms", size=(160, 45)) as screen:
        screen.wait("known_stacks")
        screen.keys(*(["Enter"] if page == "drill-down" else ["F", "v"]))
        screen.wait("sleep_for_long")
        screen.wait("nap_often")
        screen.quit()


harness.main(all_timing_dependent=True)
