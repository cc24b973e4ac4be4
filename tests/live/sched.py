"""Time budgets and syscall counts on the real kernel, against /proc and known loads."""
import json
import platform

import harness
from harness import MS, equal, near, row, rows
from kernel import (EXACT, LOAD, SOURCES, THREAD_PARTS, check_cpus_add_up, check_schedstat,
                    each_source, length_ns, observe)


@harness.timing_dependent
@harness.each(*SOURCES)
def test_spinners_and_a_sleeper_match_schedstat(source):
    report, truth = observe(source, LOAD, "contend", 1000, options=("-d", "400ms"))
    threads = {}
    for name in ("in-user", "in-kernel", "sleeper"):
        check_schedstat(report, truth[name], "run_ns", truth["cpu"])
        thread = threads[name] = check_schedstat(report, truth[name], "wait_ns", truth["cpu"])
        equal(thread["switches"], truth[name]["switches"], f"{name}'s switches")
        equal(thread["run_ns"], thread["user_ns"] + thread["system_ns"] + thread["interrupted_ns"])
        waits = [w for w in rows(report, "waits", tid=thread["tid"])
                 if w["reason"] in ("cpu", "irq", "throttled", "idle-exit")]
        equal(sum(w["total_ns"] for w in waits), thread["wait_ns"], "the blamed time")
    for name, mode in (("in-user", "user_ns"), ("in-kernel", "system_ns")):
        assert truth[name]["wait_ns"] > truth[name]["run_ns"] / 2, "they did not contend"
        assert threads[name][mode] > 0.9 * (threads[name]["user_ns"] + threads[name]["system_ns"])
    check_cpus_add_up(report)


@harness.timing_dependent
@each_source
def test_every_interval_adds_up(source):
    harness.need_root()
    with harness.started(LOAD, "spin", 60000) as spinner:
        pid = json.loads(spinner.stdout.readline())["pid"]
        reports, _ = harness.reports(f"--source={source}", *EXACT, "-T", "threads,cpus", "-p", pid,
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
        equal((thread["sleep_ns"], thread["blocked_ns"]), (0, 0), "its sleep")
        assert thread["run_ns"] > 0
        near(thread["unknown_ns"], 0, 2 * MS + 3 * sum(cpu["unknown_ns"] for cpu in rows(report, "cpus")),
             "its unknown time")
    assert sum(row(report, "threads")["unknown_ns"] for report in reports) < 400 * MS


@harness.timing_dependent
@each_source
def test_hundreds_of_short_processes_are_one_command(source):
    report, _ = observe(source, LOAD, "churn", 200, 2000)
    blips = rows(report, "processes", comm="blip")
    equal(len({blip["pid"] for blip in blips}), 200)
    assert all(blip["exited"] and blip["pid"] > 0 and blip["run_ns"] + blip["unknown_ns"] > 1.8 * MS for blip in blips)
    command = row(report, "commands", comm="blip")
    equal((command["processes"], command["run_ns"]), (200, sum(b["run_ns"] for b in blips)))
    assert any("blip" in finding["text"] for finding in rows(report, "findings", kind="short-lived"))


@harness.each(*SOURCES)
def test_syscalls_and_failures_are_counted_exactly(source):
    report, _ = observe(source, LOAD, "calls", 12345, 678)
    good, bad = row(report, "syscalls", name="getppid"), row(report, "syscalls", name="fchdir")
    equal((good["calls"], good["errors"], bad["calls"], bad["errors"]), (12345, 0, 678, 678))
    assert 0 < good["p99_ns"] <= good["max_ns"] <= good["total_ns"]
    equal(row(report, "processes")["syscalls"], sum(r["calls"] for r in report["tables"]["syscalls"]))


@harness.timing_dependent
def test_a_flat_out_loop_is_counted_without_loss():
    """Its events go round the ring more than once."""
    report, _ = observe("bpf", LOAD, "calls", 1000000, 0,
                        options=["--buffer-size=64M"] if harness.SANITIZED else [])
    equal(row(report, "syscalls", name="getppid")["calls"], 1000000)


def test_odd_numbers_and_the_32_bit_gate():
    report, _ = observe("bpf", LOAD, "odd-calls")
    for name in ("syscall_-1", "syscall_999", "syscall_123456"):
        call = row(report, "syscalls", name=name)
        equal((call["calls"], call["errors"]), (1, 1), name)
    if platform.machine() == "x86_64":
        equal(row(report, "syscalls", name="getpid")["calls"], 7)
        equal(rows(report, "syscalls", name="writev"), [])


@each_source
def test_timer_interrupts_are_within_what_the_kernel_counted(source):
    def ticks():
        with open("/proc/interrupts", encoding="ascii") as table:
            line = next((l for l in table if l.split()[0] == "LOC:"), None)
        if not line:
            raise harness.Skip("needs x86's local timer vector")
        return sum(int(word) for word in line.split() if word.isdigit())

    before = ticks()
    report, truth = observe(source, LOAD, "contend", 300)
    timer = row(report, "irqs", name="local_timer")
    sleeper = row(report, "threads", tid=truth["sleeper"]["tid"])
    assert 0 < (sleeper["switches"] - sleeper["preemptions"]) / 2 <= timer["count"] <= ticks() - before
    for kinds, part in ((("hard", "vector"), "irq_ns"), (("soft",), "softirq_ns")):
        equal(sum(irq["total_ns"] for irq in report["tables"]["irqs"] if irq["kind"] in kinds),
              sum(cpu[part] for cpu in report["tables"]["cpus"]), part)


@each_source
def test_an_idle_pool_is_listed_and_quiet(source):
    harness.need_root()
    with harness.started(LOAD, "pool", 2000, 60000) as pool:
        pid = json.loads(pool.stdout.readline())["pid"]
        reports, _ = harness.reports(f"--source={source}", *EXACT, "-T", "all", "-p", pid,
                                     "-d", "100ms", "-n", 3)
    for report in reports:
        process = row(report, "processes")
        equal((process["threads"], process["sleep_ns"]), (2001, 2001 * 100 * MS))
        equal(len(rows(report, "waits", reason="futex")), 2000)
        equal(report["tables"]["stalls"], [])
        tids = {thread["tid"] for thread in rows(report, "threads")}
        equal([finding for finding in rows(report, "findings") if finding["tid"] in tids], [])


harness.main()
