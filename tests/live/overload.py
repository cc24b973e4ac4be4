"""tracetop under storms, stopped, and killed."""
import json
import os
import signal
import subprocess
import time

import harness
from harness import MS, S, each, equal, row, rows
from kernel import LOAD, SOURCES, THREAD_PARTS, check_cpus_add_up, check_schedstat, length_ns


@each(*SOURCES)
def test_a_storm_is_shed_and_its_run_time_still_matches(source):
    harness.need_root()
    report, printed = harness.summary(f"--source={source}", "--buffer-size=64M", "--", LOAD, "storm", 2500)
    equal((report["shed"], report["lost_events"]), (["syscalls"], 0))
    truth = json.loads(printed)["storm"]
    thread = check_schedstat(report, truth, "run_ns")
    equal(thread["switches"], truth["switches"])
    equal((thread["syscalls"], thread["system_ns"], thread["read_bytes"]), (None, None, None))
    assert all(cpu["system_ns"] is None for cpu in report["tables"]["cpus"])
    check_cpus_add_up(report)


@each(*SOURCES)
def test_syscalls_return_after_the_storm(source):
    harness.need_root()
    with harness.started(harness.TRACETOP, f"--source={source}", "-f", "json", "-T", "syscalls", "-n", 90,
                         "-p", os.getpid(), stderr=subprocess.PIPE) as tracetop:
        reports = map(json.loads, tracetop.stdout)
        next(reports)
        subprocess.run([LOAD, "storm", "1500"], stdout=subprocess.DEVNULL, check=True)
        equal(next(reports)["shed"] or next(reports)["shed"], ["syscalls"])
        next(report for report in reports if not report["shed"])
        subprocess.run([LOAD, "calls", "321", "0"], check=True)
        later = [next(reports) for _ in range(3)]
        tracetop.terminate()
        assert "--max-overhead" in tracetop.communicate()[1]
    equal(sum(call["calls"] for r in later for call in rows(r, "syscalls", comm="load", name="getppid")), 321)


def test_sleep_reasons_need_no_syscall_probes():
    harness.need_root()
    script = f"{LOAD} storm 1500 >/dev/null & sleep 0.6; {LOAD} chain 300; wait"
    report, _ = harness.summary("--source=bpf", "--", "sh", "-c", script)
    equal(report["shed"], ["syscalls"])
    stall = row(report, "stalls", comm="client", kind="lock")
    equal([link["reason"] for link in stall["chain"][:2]], ["pipe", "timer"])


@each(*SOURCES)
def test_a_stopped_reader_reports_loss_and_invents_nothing(source):
    harness.need_root()
    with harness.started(LOAD, "storm", 30000), harness.started(LOAD, "contend", 30000) as load, \
            harness.started(harness.TRACETOP, f"--source={source}", "-f", "json", "-T", "all", "-d", "500ms",
                            "-n", 8, "--max-overhead=100", "--buffer-size=4M", "-p", load.pid) as tracetop:
        lines = [tracetop.stdout.readline()]
        tracetop.send_signal(signal.SIGSTOP)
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
        assert all((t["latency_max_ns"] or 0) < 500 * MS for t in report["tables"]["threads"])
        assert all(stall["duration_ns"] < 500 * MS for stall in report["tables"]["stalls"])
    assert sleepers[-1]["switches"] > 0


def test_after_sigkill_no_probe_stays():
    harness.need_root()
    with harness.started(harness.TRACETOP, "--source=bpf", "-f", "json", "-d", "100ms", "--comm=none") as tracetop:
        tracetop.stdout.readline()
        folder = f"/proc/{tracetop.pid}/fdinfo"
        ids = set()
        for name in os.listdir(folder):
            with open(f"{folder}/{name}", encoding="ascii") as info:
                ids |= {int(line.split()[1]) for line in info if line.startswith("prog_id:")}

    def loaded():
        return {program["id"] for program in json.loads(subprocess.check_output(["bpftool", "-j", "prog"]))}

    assert len(ids) > 10
    harness.wait_for(lambda: not ids & loaded(), "the probes to go")


harness.main()
