"""The lock probes read structs that differ between kernels."""
import contextlib
import json
import subprocess

import harness
import incidents


def test_each_kind_of_lock_names_its_owner():
    with contextlib.ExitStack() as stack:
        def stage(*args, prefix=()):
            process = stack.enter_context(
                harness.started(*prefix, harness.workload("locks"), *args, stdin=subprocess.PIPE))
            return json.loads(process.stdout.readline())

        folder = stack.enter_context(harness.scratch())
        stage("deadlock", "mutex", prefix=("unshare", "--pid", "--mount-proc", "--kill-child"))
        watch = stack.enter_context(incidents.watching("--source=bpf", "--stacks=off", "--buffer-size=4M",
                                                       tables="findings,locks", interval="1s"))
        watch.finding("deadlock", says=["held by writer", "held by flusher"])
        # These holders never let go, so no wake-up can have named them.
        for lock, kind in (("mutex", "mutex"), ("flock", "file"), ("fcntl", "file"), ("semop-undo", "semaphore")):
            cause = stage("hold", lock, 600_000, folder / lock)
            watch.row("locks", kind=kind, holder_tid=cause["holder"])
        for kind in ("inode", "mmap"):
            watch.row("locks", kind=kind, holder_tid=stage("kernel", kind)["holder"])
