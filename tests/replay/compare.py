"""--compare, on made-up loads whose rates are known."""
import json

import harness
import terminal
from harness import RECORDING, equal, near, row, rows, run, scratch, summary
from recordings import SYNTHESIZE, output_of

TABLES = ["new_findings", "command_changes", "function_changes", "syscall_changes", "peer_changes"]


def changes(*args):
    return json.loads(run("-f", "json", *args).stdout)


def two_loads(folder):
    """Each CPU is always busy, with threads that take turns: worker-0 alone, and then with worker-1."""
    output_of(SYNTHESIZE, folder / "before", "syscalls", 20_000, 1, 4)
    output_of(SYNTHESIZE, folder / "after", "syscalls", 80_000, 1, 8)
    return folder / "before", folder / "after"


def test_rates_are_compared_by_name():
    with scratch() as folder:
        before, after = two_loads(folder)
        report = changes(f"--compare={before}", after)
        reverse = changes(f"--compare={after}", before)
    equal(list(report["tables"]), TABLES)
    equal(report["baseline"]["name"], str(before))
    for comm, was, now in ("worker-0", 100, 50), ("worker-1", 0, 50):
        for found, figures in (report, (was, now, now - was)), (reverse, (now, was, was - now)):
            command = row(found, "command_changes", comm=comm)
            for prefix, figure in zip(("before_", "", "change_"), figures):
                near(command[f"{prefix}cpu_percent"], figure, 2, f"{comm}'s {prefix}cpu_percent")
    # A million events a second are about 480,000 calls, and a quarter of those are reads.
    reads = row(report, "syscall_changes", comm="worker-0", name="read")
    near(reads["before_rate"], 120_000, 10_000, "the reads before")
    near(reads["change_rate"], -60_000, 10_000, "the change in reads")
    sizes = [abs(r["change_rate"]) for r in rows(report, "syscall_changes")]
    equal(sizes, sorted(sizes, reverse=True), "the order")


def test_nothing_differs_from_itself():
    assert rows(summary(RECORDING)[0], "findings")
    report = changes(f"--compare={RECORDING}", RECORDING)
    equal(rows(report, "new_findings"), [])
    equal({value for table in TABLES for r in rows(report, table) for key, value in r.items()
           if key.startswith("change_")} - {None}, {0})


def test_a_finding_that_the_baseline_lacks_is_new():
    with scratch() as folder:
        before, _ = two_loads(folder)
        report = changes(f"--compare={before}", RECORDING)
        text = run(f"--compare={before}", RECORDING).stdout
    finding = row(report, "new_findings", kind="long-wait")
    assert f"\nCompared with {before}: " in text and f"\n! {finding['text']}\n" in text, text


@harness.each("recording", "log")
def test_two_times_of_one_input(kind):
    """The backup starts a gzip after 60 of the 100 ms, which runs for 8."""
    with scratch() as folder:
        source = RECORDING if kind == "recording" else folder / "log"
        run("-d", "10ms", "-o", "/dev/null", f"--log={folder}/log", RECORDING)
        gzip = row(changes("--compare-to=50ms", "--from=50ms", source), "command_changes", comm="gzip")
    equal(gzip["before_cpu_percent"], 0)
    near(gzip["change_cpu_percent"], 15, 1.1, "the change")


def test_batch_compares_each_interval():
    reports, _ = harness.reports("-b", "-d", "50ms", f"--compare={RECORDING}", RECORDING)
    first, second = (row(report, "command_changes", comm="gzip")["change_cpu_percent"] for report in reports)
    assert first < 0 < second, (first, second)


def test_the_screen_opens_on_the_changes():
    with scratch() as folder:
        before, _ = two_loads(folder)
        with terminal.tracetop(f"--compare={before}", RECORDING, size=(100, 50)) as screen:
            screen.wait("CUMULATIVE")
            screen.wait(r"worker-0 +(100\.0|99\.\d) +0\.0 +-(100\.0|99\.\d) ")
            screen.wait(r"gzip +0\.0 +≥?\d+\.\d +\+\d+\.\d ")
            screen.wait("long-wait")
            screen.keys("1")
            screen.wait_gone("Compared with")
            screen.keys("C")
            screen.wait("Compared with")
            screen.quit()


@harness.each(("-T command_changes", "needs --compare"), ("--compare=x --pid=1", "--comm"),
              ("--compare=x -f prometheus", "text, csv or json"), ("--compare=x --dump", "--dump"),
              ("--compare=x -T threads", "command_changes"), ("--compare=net://x", "on disk"),
              ("--compare-from=soon", "'soon'"))
def test_a_wrong_call_says_why(case):
    assert case[1] in run(*case[0].split(), RECORDING, status=2).stderr


def test_a_missing_baseline_is_named():
    assert "--compare: cannot read /nonexistent" in run("--compare=/nonexistent", RECORDING, status=1).stderr


harness.main()
