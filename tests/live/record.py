# SPDX-License-Identifier: MIT
"""--record, --trigger and the w key, with the real binary and other readers of CTF."""
import json
import os
import re
import shutil
import signal

import apps
import harness
import terminal
from harness import MS, S, TRACETOP, equal, near, reports, row, rows, run, scratch, summary
from kernel import EXACT, each_source
from recordings import assert_same, count_in_babeltrace, output_of, unpack

EVERYTHING = (*EXACT, "-a")
MIXED = """for i in $(seq 30); do /bin/true; done
dd if=/dev/zero of=$0/data bs=4096 count=50 oflag=dsync status=none
seq 100000 | cat | wc -l; sleep 0.3"""
STORM = "timeout $0 dd if=/dev/zero of=/dev/null bs=1 status=none; true"
# One waits 300 ms for the other's file lock.
LOCKS = """exec 3>$0/lock; flock 3; flock $0/lock true 3>&- &
until grep -q -- "-> FLOCK .* $! " /proc/locks; do sleep 0.01; done; sleep 0.3; exec 3>&-; wait"""


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@each_source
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


def test_a_compressed_replay_equals_live():
    """The sleep spans several flushes, each of which ends every CPU's packet."""
    harness.need_root()
    with scratch("/var/tmp") as folder:
        live, _ = summary(f"--record={folder}/r", "--compress", *EVERYTHING,
                          "--", "sh", "-c", f"{MIXED}; sleep 0.6", folder)
        assert_same(summary(folder / "r")[0], live)
        unpack(folder / "r")
        assert_same(summary(folder / "r")[0], live)
        assert count_in_babeltrace(folder / "r") > live["events"]


def test_replay_equals_live_with_loss():
    harness.need_root()
    with scratch() as folder:
        stop_the_reader = f"kill -STOP $PPID; {STORM}; kill -CONT $PPID; sleep 0.2"
        live, _ = summary(f"--record={folder}/r", *EVERYTHING, "--buffer-size=64K",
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
        harness.need_programs("babeltrace2")
        equal(output_of("babeltrace2", folder / "r").count(" work:begin: "), 20)


@harness.timing_dependent
@harness.slow
def test_lttng_cputop_agrees_on_a_spinner():
    harness.need_root()
    harness.need_programs("lttng-cputop")
    with scratch() as folder:
        shutil.copy("/bin/sh", folder / "spinner")
        live, _ = summary(f"--record={folder}/r", *EXACT, "--", "sh", "-c",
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
        live, _ = summary(f"--record={folder}/r", "--record-size=4M", *EXACT, "--",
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
                   *EXACT, "--",
                   "taskset", "-c", max(os.sched_getaffinity(0)),
                   "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000", "status=none",
                   prefix=("unshare", "--mount", "sh", "-c", script, "sh"), cwd=folder, status=1)
        assert "No space left on device" in done.stderr, done.stderr
        equal(row(json.loads(done.stdout), "syscalls", name="write")["calls"], 100000)
        assert summary(folder / "kept")[0]["events"] > 10000
        assert count_in_babeltrace(folder / "kept") > 10000


@harness.slow
def test_writing_resumes_when_there_is_room():
    harness.need_root()
    with scratch() as folder:
        (folder / "small").mkdir()
        script = 'mount -t tmpfs -o size=256M none small && "$@" 2>errors; cp -r small/r kept'
        load = """
            until [ -s small/r/kernel/channel0_0_0 ]; do sleep 0.05; done
            fallocate -l 128M small/big; cat /dev/zero >small/rest 2>&-
            until grep -q 'events are missing' errors; do sleep 0.05; done
            sleep 0.6; full=$(cat small/r/kernel/* | wc -c); rm small/big
            until [ "$(cat small/r/kernel/* | wc -c)" -gt "$full" ]; do sleep 0.2; done
            /bin/echo"""
        run("--summary", "--record=small/r", *EXACT, "--", "timeout", 60, "sh", "-c", load, cwd=folder,
            prefix=("unshare", "--mount", "sh", "-c", script, "sh"))
        assert "events are missing" in (folder / "errors").read_text()
        replayed, _ = summary(folder / "kept")
        assert replayed["lost_events"] > 0
        assert rows(replayed, "commands", comm="echo")
        assert all(cpu["unknown_ns"] > 500 * MS for cpu in rows(replayed, "cpus"))
        count_in_babeltrace(folder / "kept")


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


@harness.timing_dependent
@harness.slow
def test_a_trigger_saves_the_seconds_around_a_stall():
    harness.need_root()
    with scratch() as folder:
        live, _ = summary(f"--record={folder}/r", "--trigger=200ms", *EXACT,
                          "--", "sh", "-c", f"sleep 3; {LOCKS}; sleep 3", folder)
        stall = row(live, "stalls", kind="lock")
        (saved,) = (folder / "r").iterdir()
        for path in (saved, folder / "r"):
            replayed, _ = summary(path)
            equal(row(replayed, "stalls", tid=stall["tid"], kind="lock"), stall, "the stall")
            equal(replayed["start_ns"], stall["start_ns"] - 2 * S, "the start")
            equal(replayed["end_ns"], stall["start_ns"] + stall["duration_ns"] + 2 * S, "the end")
        count_in_babeltrace(folder / "r")


def test_a_trigger_saves_a_finding():
    harness.need_root()
    with scratch() as folder:
        done = run("--summary", "-f", "json", "-T", "findings", f"--record={folder}/r", "--compress",
                   "--trigger=long-lock,contended-lock", *EXACT, "--", "sh", "-c", LOCKS, folder)
        victims = {f["tid"] for f in rows(json.loads(done.stdout), "findings") if f["kind"].endswith("-lock")}
        assert re.search("around a finding of kind (long|contended)-lock", done.stderr), done.stderr
        assert victims & {stall["tid"] for stall in rows(summary(folder / "r")[0], "stalls", kind="lock")}


def test_a_trigger_saves_nothing_without_a_stall():
    harness.need_root()
    with scratch() as folder:
        done = run("--summary", f"--record={folder}/r", "--trigger=1m",
                   "--", "sh", "-c", LOCKS, folder)
        assert "nothing was saved" in done.stderr, done.stderr
        equal(list((folder / "r").iterdir()), [])


@harness.each("plain", "compressed")
def test_w_saves_the_last_seconds(form):
    harness.need_root()
    with scratch() as folder, terminal.tracetop(
            "-d", "0.2", *EXACT, "--comm=tt-writer", *(["--compress"] if form == "compressed" else []),
            prefix=("env", "-C", folder), size=(160, 50)) as screen:
        screen.wait("COMMAND")
        screen.keys("c", "3")
        (folder / "tt-writer").symlink_to(shutil.which("dd"))
        output_of(folder / "tt-writer", "if=/dev/zero", f"of={folder}/data", "bs=100", "count=7")
        screen.wait(f"{folder}/data")
        screen.keys("w")
        saved = screen.wait(rf"saved .* to ({folder}/tracetop-[\d-]+)")[1]
        screen.quit()
        equal(row(summary(saved)[0], "files", path=f"{folder}/data")["write_bytes"], 700)
        equal(os.path.exists(f"{saved}/kernel/metadata.zst"), form == "compressed")
        if form == "compressed":
            unpack(saved)
        count_in_babeltrace(saved)


apps.isolate()
harness.main()
