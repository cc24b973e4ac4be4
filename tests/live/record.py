# SPDX-License-Identifier: MIT
"""--record, --trigger and the w key, with the real binary and other readers of CTF."""
import json
import os
import re
import resource
import shutil
import signal
import subprocess

import apps
import harness
import terminal
from harness import MS, S, TRACETOP, US, equal, near, reports, row, rows, run, scratch, summary

FIXTURE = harness.SOURCE / "tests/data/recording-1"
SYNTHESIZE = harness.BUILD / "bench/synthesize"
EVERYTHING = ("--max-overhead=100", "-a")
MIXED = """for i in $(seq 30); do /bin/true; done
dd if=/dev/zero of=$0/data bs=4096 count=50 oflag=dsync status=none
seq 100000 | cat | wc -l; sleep 0.3"""
STORM = "timeout $0 dd if=/dev/zero of=/dev/null bs=1 status=none; true"
# One waits 300 ms for the other's file lock.
LOCKS = "flock -o $0/lock sh -c 'flock -w 10 $0/lock true & sleep 0.3' $0; true"


def need(program):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"CI must have {program}"
        raise harness.Skip(f"needs {program}")


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", check=False)
    equal(done.returncode, 0, f"the exit status of {command[0]} ({done.stderr[-500:]})")
    return done.stdout


def count_in_babeltrace(path):
    need("babeltrace2")
    return int(re.findall(r"(\d+) Event message", output_of(
        "babeltrace2", path, "-c", "sink.utils.counter", "-p", "step=+0"))[-1])


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def assert_same(replayed, live):
    equal(replayed["source"], "ctf", "the source")
    for key in live.keys() - {"source", "tables"}:
        equal(replayed[key], live[key], key)
    equal(replayed["tables"].keys(), live["tables"].keys(), "the list of tables")
    for name, table in live["tables"].items():
        equal(len(replayed["tables"][name]), len(table), f"the number of rows in {name}")
        for got, expected in zip(replayed["tables"][name], table):
            equal(got, expected, f"a row of {name}")


def test_format_1_gives_its_figures():
    report, _ = summary(FIXTURE)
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


@harness.each("bpf", "perf")
def test_replay_equals_live(source):
    harness.need_root()
    with scratch("/var/tmp") as folder:
        live, _ = summary(f"--source={source}", f"--record={folder}/r", *EVERYTHING,
                          "-e", "signal:*", "--perf-counter=page-faults",
                          "--", "sh", "-c", MIXED, folder)
        assert row(live, "commands", comm="true")["processes"] >= 30
        assert rows(live, "events", name="signal:signal_generate")
        assert_same(summary(folder / "r")[0], live)
        assert count_in_babeltrace(folder / "r") > live["events"]


def test_replay_equals_live_in_each_interval():
    harness.need_root()
    with scratch() as folder:
        view = ("-T", "all", "-d", "100ms")
        live, _ = reports(*view, f"--record={folder}/r", *EVERYTHING, "--", "sh", "-c", MIXED, folder)
        replayed, _ = reports(*view, folder / "r")
        assert len(live) >= 3
        equal(len(replayed), len(live), "the number of intervals")
        for got, expected in zip(replayed, live):
            assert_same(got, expected)


def test_replay_equals_live_with_loss():
    harness.need_root()
    with scratch() as folder:
        stop_the_reader = f"kill -STOP $PPID; {STORM}; kill -CONT $PPID; sleep 0.2"
        live, _ = summary(f"--record={folder}/r", "--buffer-size=64K", *EVERYTHING,
                          "--", "sh", "-c", stop_the_reader, "0.3")
        assert live["lost_events"] > 0
        assert_same(summary(folder / "r")[0], live)


def test_replay_equals_live_for_applications():
    apps.need_lttng()
    with scratch() as folder:
        span = "--span=work:begin,work:end"
        live, _ = summary(f"--record={folder}/r", "-u", "work:*", span, *EVERYTHING, "--", "sh", "-c",
                          '"$0" spans 20 bytes 5000; "$1" slow 30', harness.workload("ust_app"),
                          harness.workload("counter_app"))
        equal(row(live, "spans")["count"], 20)
        equal(row(live, "counters", name="orders")["value"], 30)
        assert_same(summary(span, folder / "r")[0], live)
        need("babeltrace2")
        equal(output_of("babeltrace2", folder / "r").count(" work:begin: "), 20)


def test_a_trace_is_recorded_without_change():
    with scratch() as folder:
        direct, _ = summary(f"--record={folder}/r", harness.need_traces() / "guest-6.1")
        assert_same(summary(folder / "r")[0], direct)
        assert count_in_babeltrace(folder / "r") > direct["events"]


def test_lttng_cputop_agrees_on_a_spinner():
    harness.need_root()
    need("lttng-cputop")
    with scratch() as folder:
        shutil.copy("/bin/sh", folder / "spinner")
        live, _ = summary(f"--record={folder}/r", "--", "sh", "-c",
                          "cat /etc/passwd >$0/copy; timeout 0.6 $0/spinner -c 'while :; do :; done';"
                          " sleep 0.4", folder)
        spinner = row(live, "threads", comm="spinner")
        printed = output_of("/usr/bin/python3", shutil.which("lttng-cputop"), "--no-progress",
                            "--limit=100", folder / "r")
        share = float(re.search(rf"([\d.]+) % +\S+ \({spinner['tid']}\)", printed)[1])
        near(share, 100 * spinner["run_ns"] / (live["end_ns"] - live["start_ns"]), 2, "its share")


def test_the_oldest_data_goes_first():
    harness.need_root()
    with scratch() as folder:
        live, _ = summary(f"--record={folder}/r", "--record-size=4M", "--max-overhead=100", "--",
                          "dd", "if=/dev/zero", f"of={folder}/data", "bs=1", "count=100000")
        assert 2 << 20 < bytes_under(folder / "r") <= 4 << 20
        replayed, _ = summary(folder / "r")
        assert replayed["start_ns"] > live["start_ns"]
        equal(replayed["end_ns"], live["end_ns"], "the end")
        written = row(replayed, "files", comm="dd", path=f"{folder}/data")["write_bytes"]
        assert 0 < written < 100000
        near(written, row(replayed, "syscalls", comm="dd", name="read")["calls"], 2, "bytes written")
        assert count_in_babeltrace(folder / "r") > replayed["events"]


def test_a_full_disk_does_not_stop_the_capture():
    harness.need_root()
    with scratch() as folder:
        (folder / "small").mkdir()
        script = ('mount -t tmpfs -o size=2M none small && "$@"; status=$?; '
                  "cp -r small/r kept; exit $status")
        done = run("--summary", "-f", "json", "-T", "syscalls", "--record=small/r",
                   "--max-overhead=100", "--buffer-size=32M", "--",
                   "taskset", "-c", max(os.sched_getaffinity(0)),
                   "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000", "status=none",
                   prefix=("unshare", "--mount", "sh", "-c", script, "sh"), cwd=folder, status=1)
        assert "No space left on device" in done.stderr, done.stderr
        equal(row(json.loads(done.stdout), "syscalls", name="write")["calls"], 100000)
        assert summary(folder / "kept")[0]["events"] > 10000
        assert count_in_babeltrace(folder / "kept") > 10000


def test_writing_resumes_when_there_is_room():
    harness.need_root()
    with scratch() as folder:
        (folder / "small").mkdir()
        script = 'mount -t tmpfs -o size=64M none small && "$@"; cp -r small/r kept'
        load = ("sleep 0.5; fallocate -l 32M small/big; cat /dev/zero >small/rest; "
                "for i in $(seq 100); do /bin/true; done; sleep 0.6; rm small/big; sleep 2.5; "
                "/bin/echo")
        done = run("--summary", "--record=small/r", "--", "sh", "-c", load, cwd=folder,
                   prefix=("unshare", "--mount", "sh", "-c", script, "sh"))
        assert "events are missing" in done.stderr, done.stderr
        replayed, _ = summary(folder / "kept")
        assert replayed["lost_events"] > 0
        assert rows(replayed, "commands", comm="echo")
        assert all(cpu["unknown_ns"] > 500 * MS for cpu in rows(replayed, "cpus"))
        count_in_babeltrace(folder / "kept")


def test_a_limit_on_file_size_is_an_error():
    with scratch() as folder:
        done = subprocess.run(
            [SYNTHESIZE, folder / "r", "syscalls", "100000"], capture_output=True, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000)),
            check=False)
        equal(done.returncode, 1, "the exit status")
        assert "File too large" in done.stderr, done.stderr
        assert count_in_babeltrace(folder / "r") > 10000


def test_it_is_readable_after_sigkill():
    harness.need_root()
    with scratch() as folder, harness.started(
            TRACETOP, "--summary", f"--record={folder}/r", "--max-overhead=100") as process:
        harness.wait_for(lambda: list(folder.glob("r/kernel/channel*")), "the first packets")
        # A quiet CPU's last moments are lost, so dd is forked on the CPU that it keeps busy.
        with harness.on_one_cpu(), harness.started(
                "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=2000000") as load:
            harness.wait_for(lambda: bytes_under(folder / "r/kernel") > 8 << 20, "8 MiB")
            process.send_signal(signal.SIGKILL)
            process.wait()
        done = run("--summary", "-f", "json", "-T", "syscalls", folder / "r")
        assert "was not closed" in done.stderr, done.stderr
        assert row(json.loads(done.stdout), "syscalls", pid=load.pid, name="write")["calls"] > 1000
        assert count_in_babeltrace(folder / "r") > 100000


def test_it_is_private_and_never_overwritten():
    with scratch() as folder:
        run("--summary", f"--record={folder}/r", FIXTURE, preexec_fn=lambda: os.umask(0))
        before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
        equal(len(before), 5, "the number of files and folders")
        for path in before:
            equal(path.stat().st_mode & 0o777, 0o600 if path.is_file() else 0o700, path)
        for options in ((), ("--trigger=1ms",)):
            done = run("--summary", f"--record={folder}/r", *options, FIXTURE, status=1)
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


def test_a_trigger_saves_the_seconds_around_a_stall():
    harness.need_root()
    with scratch() as folder:
        live, _ = summary(f"--record={folder}/r", "--trigger=200ms",
                          "--", "sh", "-c", f"sleep 3; {LOCKS}; sleep 3", folder)
        stall = row(live, "stalls", kind="lock")
        (saved,) = (folder / "r").iterdir()
        for path in (saved, folder / "r"):
            replayed, _ = summary(path)
            equal(row(replayed, "stalls", tid=stall["tid"], kind="lock"), stall, "the stall")
            equal(replayed["start_ns"], stall["start_ns"] - 2 * S, "the start")
            equal(replayed["end_ns"], stall["start_ns"] + stall["duration_ns"] + 2 * S, "the end")
        count_in_babeltrace(folder / "r")


def test_a_trigger_saves_nothing_without_a_stall():
    harness.need_root()
    with scratch() as folder:
        done = run("--summary", f"--record={folder}/r", "--trigger=1m",
                   "--", "sh", "-c", LOCKS, folder)
        assert "nothing was saved" in done.stderr, done.stderr
        equal(list((folder / "r").iterdir()), [])


def test_w_saves_the_last_seconds():
    harness.need_root()
    with scratch() as folder, terminal.tracetop(
            "-d", "0.2", prefix=("env", "-C", folder), size=(160, 24)) as screen:
        screen.wait("COMMAND")
        output_of("dd", "if=/dev/zero", f"of={folder}/data", "bs=100", "count=7")
        output_of("sleep", "0.3")
        screen.keys("w")
        saved = screen.wait(rf"saved .* to ({folder}/tracetop-[\d-]+)")[1]
        screen.quit()
        equal(row(summary(saved)[0], "files", path=f"{folder}/data")["write_bytes"], 700)
        count_in_babeltrace(saved)


apps.isolate()
harness.main()
