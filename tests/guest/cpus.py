"""CPUs that go and return, and a 32-bit program, on the guest's kernel."""
import contextlib
import pathlib
import subprocess

import guest
import harness
from harness import MS, equal, near, row, rows

PARTS = ("user_ns", "system_ns", "irq_ns", "softirq_ns", "idle_ns", "unknown_ns")
# Spins, then prints its pid and the kernel's count of its run time.
SPIN = ("sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; "
        "read -r ns rest </proc/$$/schedstat; echo $$ $ns'")


def online(cpu, state):
    return f"echo {state} >/sys/devices/system/cpu/cpu{cpu}/online"


@contextlib.contextmanager
def offline(cpu):
    guest.shell(online(cpu, 0))
    try:
        yield
    finally:
        guest.shell(online(cpu, 1))


def covered_ns(cpu):
    return sum(cpu[part] or 0 for part in PARTS)


def check_spinner(report, printed, cpu):
    pid, run_ns = map(int, printed.split())
    near(row(report, "threads", tid=pid)["run_ns"], run_ns, run_ns / 10 + 50 * MS, "run time")
    assert row(report, "cpus", cpu=cpu)["user_ns"] > run_ns / 2, report["tables"]["cpus"]


@harness.each(*guest.SOURCES)
def test_sparse_ids(source):
    with offline(1):
        report, printed = guest.summary(source, f"taskset -c 3 {SPIN}")
    equal(sorted(r["cpu"] for r in report["tables"]["cpus"]), [0, 2, 3])
    for cpu in report["tables"]["cpus"]:
        equal(covered_ns(cpu), report["end_ns"] - report["start_ns"], f"CPU {cpu['cpu']}'s time")
    check_spinner(report, printed, 3)


def hotplug_summary(source, script):
    """A source may need a moment to follow a CPU, and then counts that as loss."""
    return harness.summary(*guest.options(source), "--", "sh", "-ec", script)


@harness.each(*guest.SOURCES)
def test_a_cpu_goes_and_returns(source):
    report, printed = hotplug_summary(
        source, f"{online(2, 0)}; sleep 2; {online(2, 1)}; sleep 1.5; taskset -c 2 {SPIN}")
    check_spinner(report, printed, 2)
    duration_ns = report["end_ns"] - report["start_ns"]
    equal(covered_ns(row(report, "cpus", cpu=0)), duration_ns, "CPU 0's time")
    gone = row(report, "cpus", cpu=2)
    assert covered_ns(gone) - gone["unknown_ns"] <= duration_ns - 1500 * MS, gone
    assert all(r["latency_max_ns"] is None or r["latency_max_ns"] < 1500 * MS
               for r in report["tables"]["cpus"]), report["tables"]["cpus"]


@harness.each(*guest.SOURCES)
def test_a_cpu_that_was_offline_at_the_start(source):
    with offline(3):
        report, printed = hotplug_summary(source, f"{online(3, 1)}; sleep 1.5; taskset -c 3 {SPIN}")
    check_spinner(report, printed, 3)


@harness.each(*guest.SOURCES)
def test_a_32_bit_program(source):
    report, _ = guest.summary(source, "exec ./compat >/tmp/compat.out")
    process = row(report, "processes", comm="compat")
    # The shell that it replaces calls getpid too.
    near(row(report, "syscalls", pid=process["pid"], name="getpid")["calls"], 51, 1, "getpid calls")
    equal(rows(report, "syscalls", pid=process["pid"], name="writev"), [])
    equal(row(report, "syscalls", pid=process["pid"], name="write")["calls"], 3)
    equal(row(report, "files", path="/tmp/compat.out")["write_bytes"], 15)
    slept = sum(r["total_ns"] for r in rows(report, "waits", tid=process["pid"], reason="timer"))
    assert slept >= 150 * MS, report["tables"]["waits"]


def build_compat(folder):
    subprocess.run(["cc", "-m32", "-O1", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector",
                    "-o", folder / "compat", pathlib.Path(__file__).with_name("compat.c")],
                   check=True)


guest.main(build_compat)
