"""CPUs that go and return, and a 32-bit program, on the guest's kernel."""
import contextlib
import pathlib
import subprocess

import guest
import harness
from harness import equal, row, rows

PARTS = ("user_ns", "system_ns", "irq_ns", "softirq_ns", "idle_ns", "unknown_ns")
DD = "dd if=/dev/zero of=/dev/null bs=1 count=300 status=none"


def covered_ns(cpu):
    return sum(cpu[part] or 0 for part in PARTS)


def check_cpus_add_up(report, cpus):
    equal(sorted(r["cpu"] for r in rows(report, "cpus")), cpus, "the CPUs")
    for cpu in rows(report, "cpus"):
        equal(covered_ns(cpu), report["end_ns"] - report["start_ns"], f"CPU {cpu['cpu']}'s time")


def check_is_traced(observer, cpu):
    """A source needs a moment to follow a CPU that came online. After that it misses nothing."""
    guest.wait_until_traced(observer, cpu)
    start = len(observer.reports)
    guest.shell(f"taskset -c {cpu} {DD}")
    guest.wait_until_traced(observer, cpu)
    threads = [r for report in observer.reports[start:] for r in rows(report, "threads", comm="dd")]
    equal((sum(r["write_bytes"] for r in threads), threads[-1]["cpu"]), (300, cpu), "dd's bytes and CPU")


@harness.each(*guest.SOURCES)
def test_sparse_ids_and_cpus_that_come_and_go(source):
    with contextlib.ExitStack() as cpu_1_offline:
        cpu_1_offline.enter_context(guest.offline(1))
        with guest.observing(source) as observer:
            check_is_traced(observer, 3)
            check_cpus_add_up(observer.reports[-1], [0, 2, 3])
            equal(sum(report["lost_events"] for report in observer.reports), 0, "the loss")

            with guest.offline(2):
                observer.until(lambda report: not rows(report, "cpus", cpu=2), "CPU 2 to go")
                check_cpus_add_up(observer.reports[-1], [0, 3])
            check_is_traced(observer, 2)

            cpu_1_offline.close()
            check_is_traced(observer, 1)
            check_cpus_add_up(observer.reports[-1], [0, 1, 2, 3])


@harness.each(*guest.SOURCES)
def test_a_32_bit_program(source):
    report, _ = guest.summary(source, "./compat >/tmp/compat.out; :")
    calls = {r["name"]: r["calls"] for r in rows(report, "syscalls", comm="compat")}
    equal([calls.get(name) for name in ("getpid", "write", "writev")], [50, 3, None], calls)
    equal(row(report, "files", path="/tmp/compat.out")["write_bytes"], 15)
    sleeps = rows(report, "waits", comm="compat", reason="timer")
    equal(sum(r["count"] for r in sleeps), 1, "the timed sleeps")


def prepare(folder):
    subprocess.run(["cc", "-m32", "-O1", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector",
                    "-o", folder / "compat", pathlib.Path(__file__).with_name("compat.c")],
                   check=True)
