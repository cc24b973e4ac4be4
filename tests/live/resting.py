"""On a quiet machine the capture thread stops polling, and it polls again when there is work."""
import pathlib
import time

import apps
import harness
import sockets

# Polling takes 20 wake-ups a second.
RESTING_WAKEUPS = 10
CALLS = 300_000
# It lasts for two seconds or more.
LOAD = f"""
import os, time
print("ready")
input()
for _ in range(200):
    for _ in range({CALLS // 200}):
        os.getppid()
    time.sleep(0.01)
"""


def wakeups_during(observer, action):
    task = next(task for task in pathlib.Path(f"/proc/{observer.process.pid}/task").iterdir()
                if (task / "comm").read_text() == "tracetop-ingest\n")

    def count():
        return int((task / "status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

    before = count()
    action()
    return count() - before


def test_syscalls_end_a_rest_and_none_is_lost():
    harness.need_root()
    with sockets.program("load", LOAD) as load, \
            apps.observing("--source=bpf", "--syscalls=on", "--max-overhead=100", "--buffer-size=64M",
                           "--stacks=off", "-d", "3s", tables="syscalls") as observer:
        harness.equal(sockets.line(load), "ready")
        harness.wait_for(lambda: wakeups_during(observer, lambda: time.sleep(1)) <= RESTING_WAKEUPS,
                         "the capture to rest")
        sockets.resume(load)
        wakeups = wakeups_during(observer, load.wait)
        assert wakeups > 2 * RESTING_WAKEUPS, f"the capture woke only {wakeups} times under load"
    harness.equal(sum(report["lost_events"] for report in observer.reports), 0, "the lost events")
    harness.equal(sum(row["calls"] for row in observer.rows("syscalls", pid=load.pid, name="getppid")), CALLS)


harness.main()
