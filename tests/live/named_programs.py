"""The real binary names the hot function of each kind of program, and outlives its parser."""
import os
import pathlib
import signal

import harness
import incidents
from harness import S

C = r"""
static __attribute__((noipa)) void tokenize(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { for (;;) tokenize(); }
"""
GO = """package main
var total int
//go:noinline
func tokenize() { for i := 0; i < 1000000; i++ { total += i } }
func main() { for { tokenize() } }
"""
PYTHON = """
def tokenize():
    for i in range(1000000):
        i * i
while True:
    tokenize()
"""
NODE = """
function tokenize() { for (let i = 0, total = 0; ; i++) total = (total + i) % 1000; }
tokenize();
"""
NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


def c_program():
    return incidents.program("main.c", C, ("./main",), False,
                             ("gcc", "-O2", "-fomit-frame-pointer", "main.c", "-o", "main"))


PROGRAMS = {
    "C": (c_program, "tokenize"),
    "Go": (lambda: incidents.go(GO), "main.tokenize"),
    "Python": (lambda: incidents.python(PYTHON), "tokenize"),
    "Node": (lambda: incidents.node(NODE, *NODE_FLAGS), "tokenize"),
}


def await_hottest(watch, pid, function, since=0):
    """Waits for a report in which that function has the most of the process's time, and gives it."""
    def look(report):
        rows = [row for row in harness.rows(report, "functions", pid=pid) if row["self_ns"]]
        return rows and max(rows, key=lambda row: row["self_ns"])["function"] == function and report

    return watch.until(look, f"{function} as the hottest function", since)


@harness.each(*PROGRAMS)
def test_the_hot_function_is_named(language):
    start, function = PROGRAMS[language]
    with start() as program, incidents.watching(tables="findings,functions") as watch:
        try:
            report = await_hottest(watch, program.pid, function)
        finally:
            pathlib.Path(f"/tmp/perf-{program.pid}.map").unlink(missing_ok=True)
    harness.comment(f"named after {(report['end_ns'] - watch.reports[0]['start_ns']) / S:.2f} s")


def test_names_go_on_after_the_parser_is_killed():
    with c_program() as program, incidents.watching(tables="findings,functions") as watch:
        await_hottest(watch, program.pid, "tokenize")
        (parser,) = (pid for pid in incidents.children(watch.process.pid)
                     if harness.has_thread(pid, "tracetop-elf"))
        os.kill(parser, signal.SIGKILL)
        harness.wait_for(lambda: "symbols has ended" in watch.notices(), "a notice")
        with incidents.python(PYTHON) as later:
            await_hottest(watch, later.pid, "tokenize")


harness.main()
