"""Drives tests/workloads/memory_use.c."""
import contextlib
import subprocess

import harness

MIB = 1 << 20


class MemoryUser:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def begin(self, command):
        print(command, file=self.process.stdin, flush=True)

    def wait(self):
        harness.equal(self.process.stdout.readline(), "\n", "the workload's answer")

    def do(self, command):
        self.begin(command)
        self.wait()


@contextlib.contextmanager
def started(cgroup=None):
    """A MemoryUser whose program is loaded. `cgroup` is the folder of the one to move it to."""
    with harness.started(harness.workload("memory_use"), stdin=subprocess.PIPE) as process:
        user = MemoryUser(process)
        user.do("grow 1")
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(user.pid))
        yield user
