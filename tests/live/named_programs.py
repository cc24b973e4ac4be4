"""The real binary names programs that are hard to reach, and outlives its parser."""
import os
import pathlib
import shutil
import signal

import apps
import harness
import incidents
from unwinding import build, debuginfod

# With an argument, it ends after that many milliseconds of CPU time.
SPINNER = r"""
#include <stdlib.h>
#include <time.h>
static __attribute__((noipa)) void tokenize(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(int argc, char **argv)
{
	while (argc < 2 || clock() / 1000 < atoi(argv[1]))
		tokenize();
}
"""
CC = "gcc -O2 -fomit-frame-pointer spinner.c -o spinner"
PYTHON = """
import threading
def tokenize():
    while True:
        sum(range(100))
threading.Thread(target=tokenize).start()
"""


def watching(*options, **more):
    return incidents.watching(*options, tables="findings,functions", **more)


def await_function(watch, pid, function):
    watch.until(lambda report: any(row["self_ns"] for row in harness.rows(
        report, "functions", pid=pid, function=function)), f"CPU time in {function}")


def test_a_program_that_ends_before_its_stacks_are_read():
    """The namer looks every 100 ms. Of these runs, some end between a sample and the next look."""
    with harness.scratch() as folder:
        build(folder, "spinner.c", SPINNER, CC)
        harness.need_root()
        (report,), _ = harness.reports("--summary", "--limit=0", "--syscalls=off", "-T", "functions", "--",
                                       "sh", "-c", "for i in $(seq 30); do ./spinner 30; done", cwd=folder)
    own = [row for row in report["tables"]["functions"] if (row["binary"] or "").endswith("spinner")]
    assert len({row["pid"] for row in own if row["function"] == "tokenize"}) >= 10, own


def test_a_deleted_binary_in_a_container():
    with harness.scratch() as folder:
        build(folder, "spinner.c", SPINNER, CC + " -static")
        (folder / "root").mkdir()
        enter = "mount -t tmpfs none root; cp spinner root; cd root; pivot_root . .; exec /spinner"
        harness.need_root()
        with harness.started("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", enter,
                             cwd=folder) as outer:
            (pid,) = harness.wait_for(lambda: incidents.children(outer.pid), "the container")
            harness.wait_for(lambda: harness.has_thread(pid, "spinner"), "its program")
            os.unlink(f"/proc/{pid}/root/spinner")
            with watching() as watch:
                await_function(watch, pid, "tokenize")


def test_the_capabilities_of_tracing_are_enough_for_the_users_own_programs():
    yama = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
    capabilities = "+bpf,+perfmon" + (",+sys_ptrace" if yama.exists() and int(yama.read_text()) else "")
    harness.need_root()
    with harness.scratch() as folder:
        folder.chmod(0o755)
        build(folder, "spinner.c", SPINNER, CC)
        (folder / "spinner.py").write_text(PYTHON)
        tracetop = shutil.copy(harness.TRACETOP, folder)
        with harness.started(*apps.NOBODY, folder / "spinner") as native, harness.started(
                *apps.NOBODY, "/usr/bin/python3", folder / "spinner.py") as python, apps.observing(
                "-p", os.getpid(), "--syscalls=off", tables="functions",
                command=(*apps.NOBODY, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}",
                         tracetop)) as observer:
            observer.until_row("functions", pid=native.pid, function="tokenize")
            observer.until_row("functions", pid=python.pid, function="tokenize")


def test_python_code_that_has_been_freed_keeps_its_callers():
    source = """
import itertools
sizes = itertools.cycle(range(1, 200))
def handle():
    while True:
        # Sizes differ, so that the next code object is seldom put in the same place.
        exec(compile("for i in range(50000): pass\\n" + "i\\n" * next(sizes), "request", "exec"))
handle()"""
    with incidents.python(source) as python, incidents.watching(tables="findings,stacks") as watch:
        def callers(row):
            return [frame["function"] for frame in row["frames"] if frame.get("file", "") and
                    frame["file"].endswith("main.py")]

        watch.until(lambda report: any(
            row["frames"][0]["function"] == "<unknown>" and callers(row) == ["handle", "<module>"]
            for row in harness.rows(report, "stacks", pid=python.pid) if row["frames"]), "its callers")


def test_the_option_allows_downloads():
    with harness.scratch() as folder:
        build(folder, "spinner.c", SPINNER, CC + " -g -Wl,--build-id",
              "objcopy --only-keep-debug spinner spinner.debug", "strip spinner")
        with debuginfod(folder / "spinner.debug") as (environment, _):
            settings = (f"{name}={value}" for name, value in environment.items() - os.environ.items())
            with harness.started(folder / "spinner") as spinner, watching(
                    "--debuginfod", prefix=("env", *settings)) as watch:
                await_function(watch, spinner.pid, "tokenize")


def test_names_go_on_after_the_parser_is_killed():
    with harness.scratch() as folder, watching() as watch:
        build(folder, "spinner.c", SPINNER, CC)
        with harness.started(folder / "spinner") as spinner:
            await_function(watch, spinner.pid, "tokenize")
            (parser,) = (pid for pid in incidents.children(watch.process.pid)
                         if harness.has_thread(pid, "tracetop-elf"))
            os.kill(parser, signal.SIGKILL)
            harness.wait_for(lambda: "symbols has ended" in watch.notices(), "a notice")
        build(folder, "spinner.c", SPINNER, CC + " -Dtokenize=parse")
        with harness.started(folder / "spinner") as spinner:
            await_function(watch, spinner.pid, "parse")


harness.main()
