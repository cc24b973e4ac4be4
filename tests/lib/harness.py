"""What the script tests share: TAP output, and ways to run the real binary.

A test file defines functions named test_* and ends with harness.main(). To run some of them alone:

    TRACETOP_BUILD=build PYTHONPATH=tests/lib python3 tests/live/sched.py spinners
"""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("TRACETOP_BUILD", SOURCE / "build")).resolve()
TRACETOP = str(BUILD / "tracetop")
RECORDING = SOURCE / "tests/data/recording-1"
SANITIZED = "ASAN_OPTIONS" in os.environ
# The user's own settings must not reach a test.
os.environ["XDG_CONFIG_HOME"] = "/nonexistent"
os.environ["PATH"] += ":/usr/sbin:/sbin"
QUICK = bool(os.environ.get("TRACETOP_TEST_QUICK"))
MAX_TRIES = 3
US, MS, S = 10**3, 10**6, 10**9


class Skip(Exception):
    """In CI it is a failure, unless tools/run-suite declares its reason."""


def need_root():
    if os.geteuid() != 0:
        raise Skip("needs root")


def need_programs(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Skip(f"needs {program}")


def need_traces():
    folder = os.environ.get("TRACETOP_TEST_TRACES")
    if not folder or not os.path.isdir(folder):
        raise Skip("third-party traces: TRACETOP_TEST_TRACES names no folder")
    return pathlib.Path(folder)


def workload(name):
    return str(BUILD / "tests" / "workloads" / name)


def run(*args, status=0, prefix=(), timeout=120, program=TRACETOP, **options):
    """Runs tracetop to its end and checks its exit status."""
    done = subprocess.run([*prefix, program, *map(str, args)], capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=timeout, check=False, **options)
    if done.returncode != status:
        # Not an AssertionError: no steal or loss excuses a crash.
        raise RuntimeError(f"exit {done.returncode}, not {status}: {done.stderr}")
    return done


# What the reports of the running test show of the machine's interference.
disturbances = set()


def parse_report(text):
    """A JSON report. Its steal and loss are noted, since they let a timing-dependent test repeat."""
    report = json.loads(text)
    cpus = report["tables"].get("cpus", ())
    if report["lost_events"]:
        disturbances.add("lost events")
    if any(cpu["steal_ns"] for cpu in cpus):
        disturbances.add("steal")
    if any(cpu["unknown_ns"] for cpu in cpus):
        disturbances.add("untraced switches")
    return report


def reports(*args, **options):
    """The JSON reports of a run, and what COMMAND printed."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as out:
        done = run("-f", "json", "-o", out.name, *args, **options)
        return [parse_report(line) for line in out], done.stdout


def summary(*args, **options):
    """The one report of a run with every table, and what COMMAND printed."""
    (report,), printed = reports("--summary", "-T", "all", *args, **options)
    return report, printed


def rows(report, table, **keys):
    return [r for r in report["tables"][table] if all(r[k] == v for k, v in keys.items())]


def row(report, table, **keys):
    found = rows(report, table, **keys)
    assert len(found) == 1, f"{len(found)} rows of {table} have {keys}"
    return found[0]


def equal(actual, expected, what="value"):
    assert actual == expected, f"{what} is {actual!r}, not {expected!r}"


def near(actual, expected, margin, what="value"):
    assert abs(actual - expected) <= margin, f"{what} is {actual}, not {expected} ± {margin:.0f}"


def wait_for(condition, what, timeout=30):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def has_thread(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return any(comm.read_text() == name + "\n"
                   for comm in pathlib.Path(f"/proc/{pid}/task").glob("*/comm"))
    return False


@contextlib.contextmanager
def started(*command, **options):
    """A process that is killed, with its descendants, if it still runs when the block ends."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, **options}
    if not options.get("start_new_session"):
        options.setdefault("preexec_fn", os.setpgrp)
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            # Until the process is reaped, its id cannot be that of anybody else's group.
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()


@contextlib.contextmanager
def on_one_cpu():
    """Holds the test, and what it starts in the block, to one CPU."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def scratch(parent=None):
    with tempfile.TemporaryDirectory(prefix="tracetop-test-", dir=parent) as folder:
        yield pathlib.Path(folder).resolve()


def each(*values, slow=()):
    """Makes a test of the function for each value. Those that are also in `slow` are slow tests."""
    def decorate(test):
        test.values = [value for value in values if not (QUICK and value in slow)]
        return test
    return decorate


def slow(test):
    """Leaves the test out of ./run-tests, unless that is given --all."""
    test.slow = True
    return test


def timing_dependent(test):
    """Lets the test repeat after a failed assertion, if a report that it read shows steal or loss."""
    test.timing_dependent = True
    return test


def attempt(test, args):
    """The TAP directive, the traceback if it failed, and whether the test may be repeated."""
    disturbances.clear()
    try:
        test(*args)
    except Skip as reason:
        return f" # SKIP {reason}", "", False
    except Exception as error:
        excused = (getattr(test, "timing_dependent", False) and isinstance(error, AssertionError)
                   and bool(disturbances))
        return "", traceback.format_exc(), excused
    return "", "", False


def comment(text):
    print("".join(f"# {line}\n" for line in text.splitlines()), end="", flush=True)


def main(all_timing_dependent=False):
    cases = []
    for name, test in vars(sys.modules["__main__"]).items():
        if name.startswith("test_") and not (QUICK and getattr(test, "slow", False)):
            title = name[5:].replace("_", " ")
            if all_timing_dependent:
                timing_dependent(test)
            cases += ([(f"{title} ({v})", test, (v,)) for v in test.values]
                      if hasattr(test, "values") else [(title, test, ())])
    cases = [c for c in cases if all(word in c[0] for word in sys.argv[1:])]
    print(f"1..{len(cases)}", flush=True)
    for number, (title, test, args) in enumerate(cases, 1):
        began, title = time.monotonic(), title.replace("#", "\\#")
        for tries_left in reversed(range(MAX_TRIES)):
            directive, failure, excused = attempt(test, args)
            if not (excused and tries_left):
                break
            comment(f"REPEATED {title}: its report shows {' and '.join(sorted(disturbances))}\n{failure}")
        print(f"{'not ok' if failure else 'ok'} {number} {title}{directive}")
        if failure and disturbances:
            comment(f"Its report shows {' and '.join(sorted(disturbances))}.")
        comment(f"{failure}{time.monotonic() - began:.1f} s")
