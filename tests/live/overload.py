"""tracetop under storms, stopped, and killed."""
import contextlib
import json
import os
import signal
import subprocess
import time

import harness
from harness import S, equal, row, rows
from kernel import (LOAD, THREAD_PARTS, check_cpus_add_up, check_schedstat,
                    each_source, length_ns, watching)


def storm():
    """One CPU makes syscalls flat out until the block ends."""
    return harness.started(LOAD, "storm", 60000)


@harness.timing_dependent
@each_source
def test_a_storm_is_shed_and_its_run_time_still_matches(source):
    harness.need_root()
    report, printed = harness.summary(f"--source={source}", "--buffer-size=64M", "--max-overhead=1",
                                      "--", LOAD, "storm", 1500)
    equal(report["shed"], ["syscalls"])
    truth = json.loads(printed)["storm"]
    thread = check_schedstat(report, truth, "run_ns")
    equal(thread["switches"], truth["switches"])
    equal(thread["syscalls"], None, "its syscalls")
    # The kernel's own accounting still tells its system time.
    assert 0 < thread["system_ns"] < thread["run_ns"], thread
    assert sum(cpu["system_ns"] or 0 for cpu in rows(report, "cpus")) > 0, rows(report, "cpus")
    check_cpus_add_up(report)


@harness.slow
@each_source
def test_syscalls_return_after_the_storm(source):
    with watching(source, "--buffer-size=64M", tables="syscalls") as observer:
        with storm():
            equal(observer.until(lambda report: report["shed"], "shedding"), ["syscalls"])
        observer.until_notice("--max-overhead")
        observer.until(lambda report: not report["shed"], "the syscalls' return")
        observer.reports.clear()
        with harness.started(LOAD, "calls", 321, 0) as load:
            equal(load.wait(), 0)
    equal(sum(call["calls"] for call in observer.rows("syscalls", pid=load.pid, name="getppid")), 321)


@harness.timing_dependent
def test_sleep_reasons_need_no_syscall_probes():
    with watching("bpf", "--max-overhead=1", "--buffer-size=64M", tables="stalls,cpus") as observer, storm():
        observer.until(lambda report: report["shed"], "shedding")
        subprocess.run([LOAD, "chain", "100"], stdout=subprocess.DEVNULL, check=True)
    (report,) = [report for report in observer.reports
                 if rows(report, "stalls", comm="client", kind="lock", ongoing=False)] or [None]
    assert report and report["shed"] == ["syscalls"], report
    stall = row(report, "stalls", comm="client", kind="lock")
    equal([link["reason"] for link in stall["chain"][:2]], ["pipe", "timer"])


@harness.slow
@each_source
def test_a_stopped_reader_reports_loss_and_invents_nothing(source):
    harness.need_root()
    with harness.started(LOAD, "contend", 60000) as load, \
            harness.started(harness.TRACETOP, f"--source={source}", "-f", "json", "-T", "all", "-d", "500ms",
                            "-n", 8, "--max-overhead=100", "--buffer-size=4M", "-p", load.pid) as tracetop:
        lines = [tracetop.stdout.readline()]
        tracetop.send_signal(signal.SIGSTOP)
        with storm():
            time.sleep(2)
        tracetop.send_signal(signal.SIGCONT)
        lines += tracetop.stdout.readlines()
        equal(tracetop.wait(), 0)
    reports = [json.loads(line) for line in lines]
    equal(len(reports), 8)
    assert sum(report["lost_events"] for report in reports) > 10000
    assert any(r["incomplete"] and rows(r, "findings", kind="lost-events") for r in reports)
    sleepers = [row(report, "threads", comm="sleeper") for report in reports]
    assert sum(sleeper["unknown_ns"] for sleeper in sleepers) > S
    for report, sleeper in zip(reports, sleepers):
        check_cpus_add_up(report)
        equal(sum(sleeper[part] for part in THREAD_PARTS), length_ns(report))
        assert all((t["latency_max_ns"] or 0) < S for t in report["tables"]["threads"])
        assert all(stall["duration_ns"] < S for stall in report["tables"]["stalls"])
    assert sleepers[-1]["switches"] > 0


def test_after_sigkill_no_probe_stays():
    harness.need_root()
    harness.need_programs("bpftool")
    with harness.started(harness.TRACETOP, "--source=bpf", "-f", "json", "-d", "100ms", "--comm=none") as tracetop:
        tracetop.stdout.readline()
        folder = f"/proc/{tracetop.pid}/fdinfo"
        ids = set()
        for name in os.listdir(folder):
            # The workers open and close files meanwhile.
            with contextlib.suppress(FileNotFoundError), open(f"{folder}/{name}", encoding="ascii") as info:
                ids |= {int(line.split()[1]) for line in info if line.startswith("prog_id:")}

    def loaded():
        return {program["id"] for program in json.loads(subprocess.check_output(["bpftool", "-j", "prog"]))}

    assert len(ids) > 10
    harness.wait_for(lambda: not ids & loaded(), "the probes to go")


harness.main()
