"""CPUs 64 and 65, in a guest that has 66."""
import functools

import guest
import harness
from harness import equal, row, rows

# The shell sleeps after each move, since it waits for taskset and for dd.
SCRIPT = """taskset -pc 64 $$; dd if=/dev/zero of=/dev/null bs=1 count=100 status=none
    taskset -pc 65 $$; dd if=/dev/zero of=/dev/null bs=1 count=200 status=none; :"""


@functools.cache
def capture(source):
    guest.shell("cd /sys/devices/system/cpu; echo 1 >cpu64/online; echo 1 >cpu65/online")
    return guest.summary(source, SCRIPT)[0]


@harness.each(*guest.SOURCES)
def test_work_is_counted_on_its_cpu(source):
    report = capture(source)
    equal(sorted(r["cpu"] for r in rows(report, "cpus")), [0, 64, 65])
    equal({r["cpu"]: r["write_bytes"] for r in rows(report, "threads", comm="dd")}, {64: 100, 65: 200})


def test_a_change_of_affinity_above_cpu_63():
    report = capture("bpf")
    shell_pid, = {r["ppid"] for r in rows(report, "processes", comm="dd")}
    equal(row(report, "threads", tid=shell_pid, comm="sh")["affinity"], "65")
