"""Logs that are made from a recording, so that the recording's own reports are the truth."""
import contextlib
import functools
import json
import os
import re
import shutil
import struct
import tarfile
import tempfile
import zlib

import harness
import terminal
from harness import MS, S, equal, run

DATA = harness.SOURCE / "tests/data"
HEADER = struct.Struct("<8sIIQq")
RECORD = struct.Struct("<III")
REPLAY = ("-d", "100ms", "--span=work:begin,work:end")
EVERYTHING = ("-T", "all,stacks,functions")
INTERVALS = 70
UTC = {**os.environ, "TZ": "UTC"}


@functools.cache
def shared():
    """The capture, its log, and the folder that must outlive them."""
    folder = tempfile.TemporaryDirectory(prefix="tracetop-test-")
    with tarfile.open(DATA / "4d19038/capture.tar.xz") as archive:
        archive.extractall(folder.name)
    capture, log = f"{folder.name}/capture", f"{folder.name}/log"
    run(capture, *REPLAY, f"--log={log}", "-f", "findings")
    return capture, log, folder


def reports(*args):
    return harness.reports(*args)[0]


def times(found):
    return [(report["start_ns"] + report["wall_offset_ns"], report["end_ns"] + report["wall_offset_ns"])
            for report in found]


def unordered(rows):
    return sorted(json.dumps(row) for row in rows)


@contextlib.contextmanager
def runs(*shifts_s):
    """The files of a log of the capture, once for each run. Each run's wall clock is ahead by its shift."""
    with harness.scratch() as folder, open(f"{shared()[1]}/0000000001.ttlog", "rb") as file:
        whole = file.read()
        magic, version, _, _, offset_ns = HEADER.unpack_from(whole)
        files = [folder / f"{number:010}.ttlog" for number in range(1, len(shifts_s) + 1)]
        for run_id, (path, shift_s) in enumerate(zip(files, shifts_s)):
            checked = struct.pack("<Qq", run_id, offset_ns + shift_s * S)
            path.write_bytes(magic + struct.pack("<II", version, zlib.crc32(checked)) + checked
                             + whole[HEADER.size:])
        yield folder, files


def record_offsets(data):
    offsets = [HEADER.size]
    while len(offsets) <= INTERVALS:
        offsets.append(offsets[-1] + RECORD.size + RECORD.unpack_from(data, offsets[-1])[2])
    return offsets


def test_every_interval_is_as_it_was():
    capture, log, _ = shared()
    expected, actual = reports(capture, *REPLAY, *EVERYTHING), reports(log, *EVERYTHING)
    equal(len(actual), INTERVALS, "the number of intervals")
    for logged, replayed in zip(actual, expected):
        equal({**logged, "tables": None}, {**replayed, "tables": None})
        for name, rows in replayed["tables"].items():
            equal(unordered(logged["tables"][name]), unordered(rows), name)


@harness.each("text", "csv", "prometheus", "findings")
def test_a_format_prints_what_it_did(form):
    capture, log, _ = shared()
    options = ("-f", form, "-n", 20, "--limit=0")
    expected = run(capture, *REPLAY, *options).stdout
    assert expected
    equal(sorted(run(log, *options).stdout.splitlines()), sorted(expected.splitlines()))


def test_the_sum_of_the_intervals_is_the_total():
    capture, log, _ = shared()
    expected, actual = harness.summary(capture, *REPLAY)[0], harness.summary(log)[0]
    for key in "start_ns", "end_ns", "events":
        equal(actual[key], expected[key], key)
    for name in "cpus", "irqs", "disks", "counters", "events", "spans", "findings", "exits":
        equal(unordered(actual["tables"][name]), unordered(expected["tables"][name]), name)
    for key in "run_ns", "wait_ns", "sleep_ns", "switches", "syscalls", "latency_p99_ns", "write_bytes":
        equal(harness.row(actual, "cgroups")[key], harness.row(expected, "cgroups")[key], key)
    for table in "waits", "stalls":
        equal(*(unordered(harness.rows(report, table, tid=204)) for report in (actual, expected)), table)


def test_profiles():
    with harness.scratch() as log:
        run(DATA / "recording-2", "-d", "5ms", f"--log={log}", "-f", "findings")
        expected = run(DATA / "recording-2", "-f", "folded").stdout
        assert ";" in expected
        equal(run(log, "-f", "folded").stdout, expected)


@harness.each("capture", "log")
def test_from_and_to_choose_a_part(which):
    capture, log, _ = shared()
    source = (capture, *REPLAY) if which == "capture" else (log,)
    whole = reports(capture, *REPLAY, "-T", "cpus")
    equal(reports(*source, "-T", "cpus", "--from=2s", "--to=2.5s"),
          [{**report, "sequence": number} for number, report in enumerate(whole[20:25])])
    (total,) = reports(*source, "-T", "cpus", "--summary", "--from=2s", "--to=2.5s")
    equal(total["end_ns"] - total["start_ns"], 500 * MS)
    equal(harness.row(total, "cpus", cpu=0)["switches"],
          sum(harness.row(report, "cpus", cpu=0)["switches"] for report in whole[20:25]))
    assert reports(*source, "--from=-1ms")[0]["start_ns"] >= whole[-1]["start_ns"]
    equal(reports(*source, "--from=50%")[-1]["end_ns"], whole[-1]["end_ns"])
    for moment in "04:30:08", "2026-12-29 04:30:08":
        (start_ns, end_ns), *_ = times(harness.reports(*source, f"--from={moment}", env=UTC)[0])
        assert start_ns <= 1798518608 * S < end_ns


def test_from_and_to_choose_the_events_of_a_dump():
    capture, _, _ = shared()
    whole, part = (run(capture, "--dump", *options).stdout for options in ((), ("--from=2s", "--to=3s")))
    assert 0 < len(part) < len(whole) / 2 and part in whole
    assert not whole.startswith(part) and not whole.endswith(part)


def test_rows_are_selected():
    capture, log, _ = shared()
    for selection in "--comm=lttng-sessiond", "--pid=204":
        equal(*(unordered(reports(*source, selection, "-T", "threads", "-n", 50)[-1]["tables"]["threads"])
                for source in ((log,), (capture, *REPLAY))), selection)


def test_a_restart_goes_on_after_the_last_run():
    with harness.scratch() as log:
        for _ in range(2):
            run(DATA / "recording-2", f"--log={log}", "-f", "findings")
        equal(len(reports(log)), 2)


def test_runs_are_put_on_one_clock_and_kept_apart():
    """The second run is after a reboot, and in the third the clock has been set back."""
    with runs(0, 3600, 1800) as (log, _):
        found = times(reports(log))
        equal([start_ns - found[0][0] for start_ns, _ in found[::INTERVALS]], [0, 3600 * S, 1800 * S])
        once, thrice = harness.summary(shared()[1])[0], harness.summary(log)[0]
        equal(thrice["end_ns"] - thrice["start_ns"], 3 * (once["end_ns"] - once["start_ns"]))
        equal(len(thrice["tables"]["threads"]), 3 * len(once["tables"]["threads"]))
        equal(run(log, "-f", "findings").stdout.count("long-lock"), 3)
        assert "has no figures for" in run(log, "--summary").stderr


@harness.each("a piece", "a piece without the index", "the header", "the end", "the version")
def test_damage_is_named_and_skipped(what):
    with runs(0, 60) as (log, files):
        data = bytearray(files[0].read_bytes())
        offsets, intact = record_offsets(data), 10
        if what.startswith("a piece"):
            data[offsets[10] + RECORD.size + 5] ^= 1
            data = data if what == "a piece" else data[:offsets[INTERVALS]]
        elif what == "the end":
            data = data[:offsets[10] + 20]
        else:
            data[20 if what == "the header" else 8] ^= 2
            intact = 0
        files[0].write_bytes(data)
        done = run(log, "-f", "json")
        equal(len(done.stdout.splitlines()), intact + INTERVALS)
        says = {"the header": "header is damaged", "the version": "has format 3"}.get(what, "first 10 intervals")
        assert re.fullmatch(f"tracetop: {files[0]}: skipped.*{says}.*\n", done.stderr), done.stderr


def test_a_half_written_interval_is_no_damage():
    with runs(0) as (log, files):
        data = files[0].read_bytes()
        files[0].write_bytes(data[:record_offsets(data)[30] + 20])
        done = run(log, "-f", "json")
        equal((len(done.stdout.splitlines()), done.stderr), (30, ""))


def test_the_oldest_files_go_first():
    capture, _, _ = shared()
    with harness.scratch() as log:
        (log / "notes.txt").write_text("mine")
        whole = times(reports(capture, "-d", "2ms", "-T", "memory", f"--log={log}", "--log-size=1M"))
        size = sum(file.stat().st_size for file in log.glob("*.ttlog"))
        assert 2**19 < size <= 2**20, size
        kept = times(reports(log, "-T", "memory"))
        assert len(kept) < len(whole)
        equal(kept, whole[-len(kept):])
        equal((log / "notes.txt").read_text(), "mine")


def test_wrong_calls():
    capture, log, _ = shared()
    for args, status, says in [
            (("--log-size=1G",), 2, "needs --log"), (("--log=x", "--log-size=1K"), 2, "from 1M up"),
            (("--from=1s",), 2, "need a trace or a log"), ((log, "--to=soon"), 2, "is not a time"),
            ((log, "--from=2s", "--to=1s"), 2, "must be later"), ((log, "--dump"), 2, "needs events"),
            ((log, "-f", "perfetto"), 2, "needs events"), ((log, "-d", "1"), 2, "needs events"),
            ((log, "--from=1h"), 1, "it covers 2026-12-2"), ((capture, "--from=1h"), 1, "past the end"),
            ((capture, "--to=2020-01-01"), 1, "before the trace's start"),
            ((capture, "--log=/dev/null/log"), 1, "cannot log to")]:
        assert says in run("-b", *args, status=status).stderr, args
    with harness.scratch() as folder:
        (folder / "0000000001.ttlog").touch()
        assert "no interval" in run(folder, status=1).stderr
        (folder / "metadata").touch()
        assert "holds a trace" in run(capture, f"--log={folder}", status=1).stderr


def assert_within(actual, stored, where):
    """A later release may add keys and tables."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_within(actual[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        equal(len(actual), len(stored), f"the length of {where}")
        for item, value in zip(actual, stored):
            assert_within(item, value, where)
    else:
        equal(actual, stored, where)


def test_a_log_of_format_1_reads_as_it_did():
    stored = [json.loads(line) for line in (DATA / "log-1.json").read_text().splitlines()]
    assert_within(reports(DATA / "log-1", *EVERYTHING), stored, "reports")


def test_the_screen_goes_to_any_time_and_follows_the_end():
    with runs(0, 3600, 7200) as (log, files):
        shutil.move(files[2], log / "later")
        with terminal.tracetop(log, size=(120, 40), env={"TZ": "UTC"}) as screen:
            screen.wait(r"05:30:13 .* END OF LOG 2026-12-29")
            shutil.move(log / "later", files[2])
            screen.wait(r"06:30:13 .* END OF LOG")
            screen.keys("g", "04:30:08.5", "Enter")
            screen.wait(r"04:30:08 .*  LOG 2026-12-29")
            screen.keys("g", "05:20", "Enter")
            screen.wait(r"05:30:06 (.*\n)+ The log has nothing at 05:20")
            screen.keys("0", "/", "long-lock", "Enter")
            screen.wait(r"06:30:09.*long-lock(.*\n)+.*05:30:09.*long-lock(.*\n)+.*04:30:09.*long-lock")
            screen.keys("Down", "Down", "Enter")
            screen.wait(r"04:30:1\d .*  LOG(.*\n)+.*From the victim to the root(.*\n)+.*UST registratio \(205\)")
            screen.keys("Escape")
            screen.wait_gone("From the victim")
            screen.keys("1", "c")
            screen.wait(r"CUMULATIVE 21")
            screen.quit()


harness.main()
