"""On a quiet machine the capture thread stops polling, and the probes wake it when there is work."""
import pathlib
import time

import apps
import harness
import sockets

# Polling takes 20 wake-ups a second.
RESTING_WAKEUPS = 10
CALLS = 600_000
# Its records are more than the ring holds, and come in under the second between two resting polls.
BURST = f"""
import os, time
print("ready")
input()
began = time.monotonic()
for step in range(100):
    for _ in range({CALLS // 100}):
        os.getppid()
    time.sleep(max(began + 0.005 * step - time.monotonic(), 0))
"""


def await_rest(observer):
    task = next(task for task in pathlib.Path(f"/proc/{observer.process.pid}/task").iterdir()
                if (task / "comm").read_text() == "tracetop-ingest\n")

    def wakeups():
        return int((task / "status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

    def rests_for_a_second():
        before = wakeups()
        time.sleep(1)
        return wakeups() - before <= RESTING_WAKEUPS

    harness.wait_for(rests_for_a_second, "the capture to rest")


def test_a_burst_after_a_rest_loses_nothing():
    harness.need_root()
    with sockets.program("burst", BURST) as burst, \
            apps.observing("--source=bpf", "--syscalls=on", "--max-overhead=100", "--buffer-size=16M",
                           "--stacks=off", "-d", "3s", tables="syscalls") as observer:
        harness.equal(sockets.line(burst), "ready")
        await_rest(observer)
        sockets.resume(burst)
        harness.equal(burst.wait(), 0)
    harness.equal(sum(report["lost_events"] for report in observer.reports), 0, "the lost events")
    harness.equal(sum(row["calls"] for row in observer.rows("syscalls", pid=burst.pid, name="getppid")), CALLS)


harness.main()
