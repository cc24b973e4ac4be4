"""Recordings on disk: stored ones, new ones made from traces, and ones with parts missing."""
import json
import os
import resource
import shutil
import subprocess

import harness
from harness import MS, RECORDING, S, US, equal, row, run, scratch, summary
from recordings import SYNTHESIZE, assert_same, count_in_babeltrace, output_of


def test_format_1_gives_its_figures():
    report, _ = summary(RECORDING)
    equal((report["start_ns"], report["end_ns"]), (500 * S, 500 * S + 100 * MS))
    equal((report["events"], report["lost_events"]), (38, 13))
    shop = row(report, "threads", tid=100)
    equal([shop[key] for key in ("run_ns", "wait_ns", "blocked_ns", "latency_max_ns", "reclaim_ns")],
          [7900 * US, 20100 * US, 12 * MS, 20 * MS, 300 * US])
    equal((shop["read_bytes"], shop["write_bytes"], shop["disk_read_bytes"]), (4096, 300, 4096))
    gzip = row(report, "threads", tid=201)
    equal([gzip[key] for key in ("comm", "exited", "run_ns", "throttled_ns", "perf")],
          ["gzip", True, 8 * MS, 2 * MS, {"page-faults": 25}])
    equal(row(report, "stalls", tid=100, kind="wait")["culprits"][0]["name"], "backup")
    equal(row(report, "files", path="/data/orders")["total_ns"], 14 * MS)
    equal(row(report, "disks", device="sda")["reads"], 1)
    equal(row(report, "irqs", name="ahci")["total_ns"], 50 * US)
    equal(row(report, "cpus", cpu=0)["steal_ns"], 5000)
    equal(row(report, "counters", name="orders")["value"], 42)
    order = row(report, "events", name="shop:order")["last"]
    equal([order[key] for key in ("id", "item", "price", "sizes", "at")],
          [-7, "tea", 2.5, [3], {"shelf": 16}])


def test_a_trace_is_recorded_without_change():
    with scratch() as folder:
        direct, _ = summary(f"--record={folder}/r", harness.need_traces() / "guest-6.1")
        assert_same(summary(folder / "r")[0], direct)
        assert count_in_babeltrace(folder / "r") > direct["events"]


def test_a_limit_on_file_size_is_an_error():
    with scratch() as folder:
        done = subprocess.run(
            [SYNTHESIZE, folder / "r", "syscalls", "100000"], capture_output=True, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000)),
            check=False)
        equal(done.returncode, 1, "the exit status")
        assert "File too large" in done.stderr, done.stderr
        assert count_in_babeltrace(folder / "r") > 10000


def test_it_is_private_and_never_overwritten():
    with scratch() as folder:
        run("--summary", f"--record={folder}/r", RECORDING, preexec_fn=lambda: os.umask(0))
        before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
        equal(len(before), 5, "the number of files and folders")
        for path in before:
            equal(path.stat().st_mode & 0o777, 0o600 if path.is_file() else 0o700, path)
        for options in ((), ("--trigger=1ms",)):
            done = run("--summary", f"--record={folder}/r", *options, RECORDING, status=1)
            assert "already holds a recording" in done.stderr, done.stderr
        equal({path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}, before)


def test_recordings_of_different_runs_are_not_mixed():
    with scratch() as folder:
        for name in ("one", "two"):
            output_of(SYNTHESIZE, folder / name, "sched", 1000)
        assert "name one" in run("--summary", folder, status=1).stderr
        equal(summary(folder / "two/kernel/metadata")[0]["events"], 1000)


@harness.each(0, 100, 40960, 50000)
def test_a_file_that_is_cut_short_is_named(length):
    with scratch() as folder:
        for cpus in (1, 2):
            recording = folder / str(cpus)
            output_of(SYNTHESIZE, recording, "sched", 4000, cpus, 8)
            os.truncate(recording / "kernel/channel0_0_0", length)
            done = run("--summary", "-f", "json", recording)
            assert f"{recording}/kernel/channel0_0_0 " in done.stderr, done.stderr
            events = json.loads(done.stdout)["events"]
            assert (cpus - 1) * 1800 + length // 100 - 1 <= events < 4000, events


def test_a_stray_file_is_not_played():
    with scratch() as folder:
        output_of(SYNTHESIZE, folder / "r", "sched", 4000, 2, 8)
        whole, _ = summary(folder / "r")
        for stray in ("channel0_00_0", "channel0_1_00", "channel0_1_0~"):
            shutil.copy(folder / "r/kernel/channel0_1_0", folder / "r/kernel" / stray)
        done = run("--summary", "-f", "json", "-T", "all", folder / "r")
        equal(done.stderr, "", "standard error")
        equal(json.loads(done.stdout), whole, "the report")


def test_a_segment_without_its_first_file_is_named():
    with scratch() as folder:
        output_of(SYNTHESIZE, folder / "long", "sched", 10000, 2, 8)
        run("--summary", f"--record={folder}/r", "--record-size=1M", folder / "long")
        firsts = sorted(folder.glob("r/kernel/channel0_0_*"))
        assert len(firsts) >= 3, firsts
        whole, _ = summary(folder / "r")
        firsts[1].unlink()
        done = run("--summary", "-f", "json", folder / "r")
        assert f"{firsts[1]} is missing" in done.stderr, done.stderr
        assert 0 < json.loads(done.stdout)["events"] < whole["events"]


harness.main()
