"""What the tests of the stack source share, on this kernel and in the guest."""
import functools
import json
import subprocess
import tempfile

import harness


def build(folder, *flags, compiler="cc"):
    """Builds the workload as distributions build, whatever flags the tests were configured with."""
    harness.need_programs(compiler)
    program = f"{folder}/stack_loads"
    subprocess.run([compiler, "-O2", "-fomit-frame-pointer", "-fno-stack-clash-protection", "-D_GNU_SOURCE",
                    "-pthread", *flags, f"-I{harness.SOURCE}/src", "-o", program,
                    harness.SOURCE / "tests/workloads/stack_loads.c"], check=True)
    return program


@functools.cache
def shared_build():
    folder = tempfile.TemporaryDirectory(prefix="tracetop-test-")
    return build(folder.name), folder


def program():
    return shared_build()[0]


def functions(row):
    return [frame["function"] for frame in row["frames"] or ()]


def has(row, *names):
    """Whether the row's stack has these functions, from the inside out."""
    remaining = iter(functions(row))
    return all(name in remaining for name in names)


def time_in(report, kind, *names):
    return sum(row["total_ns"] for row in harness.rows(report, "stacks", kind=kind) if has(row, *names))


def profile(*args):
    """The summary of a command's stacks, and the JSON that it printed."""
    harness.need_root()
    (report,), printed = harness.reports("--summary", "-T", "stacks", "--syscalls=off", *args, timeout=600)
    return report, json.loads(printed) if printed.startswith("{") else None
