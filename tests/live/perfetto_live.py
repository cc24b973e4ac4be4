"""-f perfetto of the real kernel."""
import json
import sys

import harness
from harness import MS, equal
from perfetto_trace import WAKING, export

# Several times, the parent holds a file lock until the kernel shows its child asleep on it, and
# 200 ms more. A busy machine can use up the budget for stacks at any one of those times.
PROGRAM = """
import fcntl, json, os, sys, time
def take_lock():
    file = open(sys.argv[1], "w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
children = []
for _ in range(int(sys.argv[2])):
    held = take_lock()
    if not (child := os.fork()):
        held.close()
        take_lock()
        time.sleep(0.1)
        os._exit(0)
    while not any("->" in line and f" {child} " in line for line in open("/proc/locks")):
        time.sleep(0.01)
    time.sleep(0.2)
    held.close()
    children.append(os.waitpid(child, 0)[0])
for _ in range(1000):
    os.getsid(0)
print(json.dumps({"parent": os.getpid(), "children": children}))
"""


def test_a_command_with_stalls():
    harness.need_root()
    with harness.scratch() as folder:
        trace, printed = export("--syscalls=on", "--buffer-size=32M", "--", sys.executable, "-c",
                                PROGRAM, folder / "lock", 4)
    ids = json.loads(printed)
    parent, children = ids["parent"], ids["children"]
    equal([call.track.tid for call in trace.named("getsid")], [parent] * 1000)
    assert trace.run_ns(parent) > 0
    wakeups = [(event[2], own[2]) for event, own in trace.events(WAKING)]
    for child in children:
        (call,) = [call for call in trace.named("flock") if call.track.tid == child]
        assert call.duration_ns > 150 * MS and (parent, child) in wakeups, call
    stalls = [stall for stall in trace.named("stall: lock") if stall.track.tid in children]
    assert any(stall.duration_ns > 150 * MS and stall.args.get("root_tid") == parent
               and any("flock" in function for function in stall.stack) for stall in stalls), stalls


harness.main()
