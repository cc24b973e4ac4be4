"""Time budgets and syscall counts on the real kernel, against /proc and known loads."""
import json
import platform

import harness
from harness import MS, each, equal, near, row, rows
from kernel import (LOAD, SOURCES, THREAD_PARTS, check_cpus_add_up, check_schedstat, length_ns,
                    observe)


@each(*SOURCES)
def test_spinners_and_a_sleeper_match_schedstat(source):
    report, truth = observe(source, LOAD, "contend", 1500, options=("-d", "400ms", "--max-overhead=100"))
    threads = {}
    for name in ("in-user", "in-kernel", "sleeper"):
        check_schedstat(report, truth[name], "run_ns")
        thread = threads[name] = check_schedstat(report, truth[name], "wait_ns")
        equal(thread["switches"], truth[name]["switches"], f"{name}'s switches")
        equal(thread["run_ns"], thread["user_ns"] + thread["system_ns"] + thread["interrupted_ns"])
        waits = [w for w in rows(report, "waits", tid=thread["tid"])
                 if w["reason"] in ("cpu", "irq", "throttled", "idle-exit")]
        equal(sum(w["total_ns"] for w in waits), thread["wait_ns"], "the blamed time")
    for name, mode in (("in-user", "user_ns"), ("in-kernel", "system_ns")):
        assert threads[name]["wait_ns"] > 0.8 * threads[name]["run_ns"]
        assert threads[name][mode] > 0.9 * threads[name]["run_ns"]
    check_cpus_add_up(report)


@each(*SOURCES)
def test_every_interval_adds_up(source):
    harness.need_root()
    with harness.started(LOAD, "spin", 20000) as spinner:
        pid = json.loads(spinner.stdout.readline())["pid"]
        reports, _ = harness.reports(f"--source={source}", "-T", "threads,cpus", "-p", pid,
                                     "-d", "200ms", "-n", 4)
    equal(len(reports), 4)
    for earlier, later in zip(reports, reports[1:]):
        equal(later["start_ns"], earlier["end_ns"])
    for report in reports:
        equal(length_ns(report), 200 * MS)
        check_cpus_add_up(report)
        (thread,) = report["tables"]["threads"]
        equal(sum(thread[part] for part in THREAD_PARTS), 200 * MS)
        # It ran before the capture began. Only a switch that goes untraced leaves a gap.
        unseen_ns = sum(cpu["unknown_ns"] for cpu in report["tables"]["cpus"])
        assert unseen_ns < 40 * MS and thread["run_ns"] > 0
        near(thread["run_ns"] + thread["wait_ns"], 200 * MS, 2 * MS + 3 * unseen_ns, "its runnable time")


@each(*SOURCES)
def test_hundreds_of_short_processes_are_one_command(source):
    report, _ = observe(source, LOAD, "churn", 400, 2000)
    blips = rows(report, "processes", comm="blip")
    equal(len({blip["pid"] for blip in blips}), 400)
    assert all(blip["exited"] and blip["pid"] > 0 and blip["run_ns"] + blip["unknown_ns"] > 1.8 * MS for blip in blips)
    command = row(report, "commands", comm="blip")
    equal((command["processes"], command["run_ns"]), (400, sum(b["run_ns"] for b in blips)))
    assert "blip" in row(report, "findings", kind="short-lived")["text"]


@each(*SOURCES)
def test_syscalls_and_failures_are_counted_exactly(source):
    report, _ = observe(source, LOAD, "calls", 12345, 678)
    good, bad = row(report, "syscalls", name="getppid"), row(report, "syscalls", name="fchdir")
    equal((good["calls"], good["errors"], bad["calls"], bad["errors"]), (12345, 0, 678, 678))
    assert 0 < good["p99_ns"] <= good["max_ns"] <= good["total_ns"]
    equal(row(report, "processes")["syscalls"], sum(r["calls"] for r in report["tables"]["syscalls"]))


def test_a_flat_out_loop_is_counted_without_loss():
    report, _ = observe("bpf", LOAD, "calls", 1000000, 0, options=(
        "--max-overhead=100", *(["--buffer-size=64M"] if harness.SANITIZED else [])))
    equal(row(report, "syscalls", name="getppid")["calls"], 1000000)


def test_odd_numbers_and_the_32_bit_gate():
    report, _ = observe("bpf", LOAD, "odd-calls")
    for name in ("syscall_-1", "syscall_999", "syscall_123456"):
        call = row(report, "syscalls", name=name)
        equal((call["calls"], call["errors"]), (1, 1), name)
    if platform.machine() == "x86_64":
        equal(row(report, "syscalls", name="getpid")["calls"], 7)
        equal(rows(report, "syscalls", name="writev"), [])


@each(*SOURCES)
def test_timer_interrupts_are_within_what_the_kernel_counted(source):
    def ticks():
        with open("/proc/interrupts", encoding="ascii") as table:
            line = next((l for l in table if l.split()[0] == "LOC:"), None)
        if not line:
            raise harness.Skip("no local timer vector here")
        return sum(int(word) for word in line.split() if word.isdigit())

    before = ticks()
    report, truth = observe(source, LOAD, "contend", 500)
    timer = row(report, "irqs", name="local_timer")
    assert truth["sleeper"]["switches"] / 2 <= timer["count"] <= ticks() - before
    for kinds, part in ((("hard", "vector"), "irq_ns"), (("soft",), "softirq_ns")):
        equal(sum(irq["total_ns"] for irq in report["tables"]["irqs"] if irq["kind"] in kinds),
              sum(cpu[part] for cpu in report["tables"]["cpus"]), part)


@each(*SOURCES)
def test_an_idle_pool_is_listed_and_quiet(source):
    harness.need_root()
    with harness.started(LOAD, "pool", 2000, 30000) as pool:
        pid = json.loads(pool.stdout.readline())["pid"]
        reports, _ = harness.reports(f"--source={source}", "-T", "all", "-p", pid, "-d", "300ms", "-n", 3)
    for report in reports:
        process = row(report, "processes")
        equal((process["threads"], process["sleep_ns"]), (2001, 2001 * 300 * MS))
        equal(len(rows(report, "waits", reason="futex")), 2000)
        equal(report["tables"]["stalls"], [])
        equal([f for f in report["tables"]["findings"] if f["kind"] != "steal"], [])


harness.main()
