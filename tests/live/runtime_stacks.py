"""Stacks of Go, Node, the JVM and CPython, against the programs' own source and tracebacks."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import subprocess

import harness
import incidents
import unwinding
from harness import equal
from unwinding import build, line_of, parked, stack

GO = """package main

import (
	"os"
	"runtime"
)

type cart struct{ items int }

func (c *cart) add() {
	for c.items >= 0 { c.items = 1 } // in add
}

//go:noinline
func checkout(c *cart) {
	os.Stdout.WriteString("waiting\\n")
	c.add() // in checkout
}

func init() { runtime.LockOSThread() }

func main() {
	checkout(&cart{}) // in main
}
"""


def innermost(found):
    """The frames of the first address: a function, and the calls inlined in it."""
    return found.frames[:1 + next(i for i, frame in enumerate(found.frames) if not frame.inlined)]


def stack_in(pid, function):
    """The first thread's stack, once it has come to that function."""
    def look():
        found = stack(pid)
        return any(frame.function == function for frame in innermost(found)) and found

    return harness.wait_for(look, f"a stack in {function}")


def test_stripped_go_has_names_lines_and_inlined_calls():
    harness.need_root()
    with harness.scratch() as folder:
        build(folder, "main.go", GO, f"env GOCACHE={harness.BUILD}/tests/go-cache GOPROXY=off go build "
              "-ldflags='-s -w' main.go", "strip main")
        with harness.started(folder / "main") as process:
            process.stdout.readline()
            found = stack_in(process.pid, "main.(*cart).add")
            harness.wait_for(lambda: any("runtime.sysmon" in other.functions for other in
                                         unwinding.stacks(process.pid).values()), "the runtime's thread")
    equal([frame.place for frame in found.frames[:3]],
          [("main.(*cart).add", "main.go", line_of(GO, "in add")),
           ("main.checkout", "main.go", line_of(GO, "in checkout")),
           ("main.main", "main.go", line_of(GO, "in main"))])
    equal(found.functions[3:], ["runtime.main", "runtime.goexit"])
    assert found.whole and found.frames[0].inlined, found


JAVASCRIPT = """
const fs = require("fs");
function charge() { fs.writeSync(1, "waiting\\n"); fs.readSync(0, Buffer.alloc(1)); }
function checkout() { charge(); }
checkout();
"""


@contextlib.contextmanager
def cleaning_tmp(pid):
    try:
        yield
    finally:
        for name in f"perf-{pid}.map", f".java_pid{pid}":
            pathlib.Path("/tmp", name).unlink(missing_ok=True)


def test_node_is_named_once_it_is_started_as_the_hint_says():
    with harness.scratch() as folder:
        build(folder, "shop.js", JAVASCRIPT)
        harness.need_programs("node")
        with parked("node", "shop.js", cwd=folder) as node:
            hint = stack_in(node.pid, "read").hint
        assert "start node with --perf-basic-prof" in hint, hint
        with parked("node", *re.findall(r"--\S+", hint), "shop.js", cwd=folder) as node:
            with cleaning_tmp(node.pid):
                found = stack_in(node.pid, "read")
    equal([frame.place for frame in found.starting_at("charge", 2)],
          [(name, "shop.js", line_of(JAVASCRIPT, f"function {name}")) for name in ("charge", "checkout")])
    assert found.whole and not found.hint and "node::Start" in found.functions, found


JAVA = """
public class Main {
    static volatile long total;
    static void charge(long count) { for (long i = 0; i < count; i++) total++; }
    static void checkout(long count) { charge(count); total++; }
    public static void main(String[] arguments) {
        checkout(1);
        System.out.println("waiting");
        checkout(Long.MAX_VALUE);
    }
}"""


@harness.each("-XX:+PreserveFramePointer", "-XX:-PreserveFramePointer", slow=("-XX:-PreserveFramePointer",))
def test_java_is_named_after_the_command_in_the_hint(flag):
    harness.need_root()
    options = ("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-XX:CompileCommand=quiet",
               "-XX:CompileCommand=compileonly,Main::*", flag)
    with incidents.java(JAVA, *options) as java, cleaning_tmp(java.pid):
        java.process.stdout.readline()

        def thread_in(function):
            return harness.wait_for(lambda: next((found for found in unwinding.stacks(java.pid).values()
                                                  if found.functions[0].startswith(function)), None),
                                    f"a thread in {function}")

        before = thread_in("[jit]+0x")
        command = re.search(r"run: (jcmd [^;]*)", before.hint)[1]
        subprocess.run(command.split(), check=True, capture_output=True)
        after = thread_in("Main.charge")
    if "+" in flag:
        equal(after.functions[:3], ["Main.charge", "Main.checkout", "Main.main"])
        assert after.whole and not after.hint, after
    else:
        assert not after.whole and "-XX:+PreserveFramePointer" in after.hint, after


# It runs code of its own making, which calls pause(), and writes a map under the pid that it sees.
JIT = r"""
#include <stdio.h>
#include <sys/mman.h>
#include <string.h>
#include <unistd.h>

static __attribute__((noipa)) void template(int (*call)(void))
{
	call();
	__asm__ volatile("");
}

int main(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(code, template, 64);
	__builtin___clear_cache(code, code + 64);
	sprintf(path, "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "wx");

	fprintf(map, "%lx 40 replaced\nnonsense\n%lx 40 generated code\n", (long)code, (long)code);
	fclose(map);
	puts("waiting");
	fflush(stdout);
	((typeof(template) *)code)(pause);
	return 0;
}
"""


def test_a_container_has_its_own_perf_map():
    with harness.scratch() as folder:
        build(folder, "jit.c", JIT, "gcc -O1 -fno-omit-frame-pointer jit.c -o jit")
        with parked("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec",
                    "mount -t tmpfs none /tmp; exec ./jit", cwd=folder) as outer:
            (pid,) = incidents.children(outer.pid)
            unwinding.await_sleep(pid)
            found = stack(pid)
            equal([frame.function for frame in found.starting_at("generated code", 2)],
                  ["generated code", "main"])
            assert found.whole, found
            os.chown(f"/proc/{pid}/root/tmp/perf-1.map", 65534, 65534)
            found = stack(pid)
    assert "generated code" not in found.functions, "a stranger's map was used"
    assert "/tmp/perf-1.map" in found.hint, found


# Each thread prints its own traceback, from the line on which it then sleeps.
PYTHON = """
import json, os, sys, threading, time, traceback

def report():
    frames = traceback.extract_stack(sys._getframe(1))
    places = [(frame.name, frame.filename, frame.lineno) for frame in reversed(frames)]
    os.write(1, (json.dumps([threading.get_native_id(), places]) + "\\n").encode())
    return 600

def größe():
    time.sleep(report())

class Cart:
    def 合計(self, depth):
        if depth:
            return self.合計(
                depth - 1)
        sorted([1], key=lambda item: größe())

def orders():
    for _ in range(3):
        yield [Cart().合計(3) for _ in range(1)]

def far_down():
""" + "\n" * 300 + """
    try:
        raise ValueError
    except ValueError:
        größe()

threading.Thread(target=far_down).start()
threading.Thread(target=Cart().合計, args=(40,)).start()
next(orders())
"""
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")


def stock_python(version):
    """An interpreter of that version from conda-forge, which is kept in the build folder."""
    folder = pathlib.Path(os.environ.get("TRACETOP_TEST_PYTHONS", harness.BUILD / "tests/pythons"))
    program = folder / version / "bin/python3"
    if program.exists():
        return program
    if not shutil.which("micromamba"):
        raise harness.Skip(f"Python cannot be fetched: {version} needs micromamba")
    # Without its dependencies it lacks only modules such as ssl.
    with contextlib.suppress(subprocess.TimeoutExpired):
        if not subprocess.run(["micromamba", "create", "-qy", "--no-deps", "-p", folder / version, "-c",
                               "conda-forge", f"python={version}"], capture_output=True, timeout=60,
                              check=False).returncode:
            return program
    shutil.rmtree(folder / version, ignore_errors=True)
    raise harness.Skip(f"Python cannot be fetched: conda-forge did not give {version}")


@harness.each("system", *VERSIONS, slow=VERSIONS)
def test_python_agrees_with_its_own_tracebacks(version):
    harness.need_root()
    program = "/usr/bin/python3" if version == "system" else stock_python(version)
    with harness.scratch() as folder:
        build(folder, "café.py", PYTHON)
        with harness.started(program, "-I", folder / "café.py") as python:
            truth = dict(json.loads(python.stdout.readline()) for _ in range(3))
            harness.wait_for(lambda: all(re.search("nanosleep|poll|select",
                                                   pathlib.Path(f"/proc/{tid}/wchan").read_text())
                                         for tid in truth), "the threads to sleep")
            ours = unwinding.stacks(python.pid)
    for tid, places in truth.items():
        equal([[frame.function, frame.file, frame.line] for frame in ours[tid].frames
               if frame.kind == "python"], places)
        assert ours[tid].whole and ours[tid].frames[0].kind == "native", ours[tid]


def test_a_python_of_unknown_layout_gets_a_hint():
    source = 'char _PyRuntime[4096]; int main(void) { write(1, "waiting\\n", 8); pause(); return 0; }'
    with harness.scratch() as folder:
        build(folder, "python.c", "#include <unistd.h>\n" + source, "gcc -w python.c -o python")
        with parked(folder / "python") as python:
            found = stack(python.pid)
    assert "main" in found.functions and "only for CPython 3.9 to 3.14" in found.hint, found


harness.main()
