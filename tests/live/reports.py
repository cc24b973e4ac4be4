# SPDX-License-Identifier: MIT
"""Text, CSV and JSON from the real binary, and how it fails."""
import csv
import io
import json
import os
import subprocess
import sys
import unicodedata

import harness
from harness import equal, run
from kernel import EXACT

# As the kernel is given them, and as text and CSV show them.
NAMES = {
    b"a) R 1 (b": "a) R 1 (b",
    b"x\xffy": "x\\xffy",
    b"\x1b[2Jx": "\\x1b[2Jx",
    b"\xc2\x9b1m": "\\u009b1m",
    b"two\nlines": "two\\x0alines",
    b"=1+1": "=1+1",
    b'q"u,o\\te': 'q"u,o\\te',
    "a日本語日本".encode(): "a日本語日\\xe6\\x9c",
}
NAMED_THREADS = f"""
import ctypes, threading
for name in {list(NAMES)!r}:
    thread = threading.Thread(target=ctypes.CDLL(None).prctl, args=(15, name))
    thread.start()
    thread.join()
"""
UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


def with_named_threads(*args, **options):
    harness.need_root()
    return run("--summary", *EXACT, *args, "--", sys.executable, "-c", NAMED_THREADS, **options).stdout


def columns(text):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def test_a_live_report_has_the_tables_and_keys_of_a_replayed_one():
    def keys(report):
        return {name: list(table[0]) for name, table in report["tables"].items() if table}

    harness.need_root()
    live, _ = harness.summary(*EXACT, "--", "cat", "/proc/self/stat")
    replayed, _ = harness.summary(harness.RECORDING)
    equal((list(live), list(live["tables"])), (list(replayed), list(replayed["tables"])))
    for name in ("threads", "processes", "cpus", "syscalls", "files"):
        equal(keys(live)[name], keys(replayed)[name], f"the keys of {name}")
    equal([row["comm"] for row in live["tables"]["processes"]], ["cat"])


def test_hostile_names_in_json():
    out = with_named_threads("-f", "json", "-T", "all")
    assert out.rstrip("\n").isprintable(), "a raw control character"
    names = {row["comm"] for row in json.loads(out)["tables"]["threads"]}
    for name in NAMES:
        assert name[:15].decode(errors="backslashreplace") in names, (name, names)


def test_hostile_names_in_csv():
    out = with_named_threads("-f", "csv", "-T", "threads")
    rows = list(csv.DictReader(io.StringIO(out), strict=True))
    equal(len(rows) + 1, len(out.splitlines()), "the number of lines")
    assert all(None not in row and None not in row.values() for row in rows), "a ragged row"
    names = {row["comm"] for row in rows}
    for shown in NAMES.values():
        assert shown.replace("=", "'=") in names, (shown, names)


def test_hostile_names_in_text_stay_aligned():
    lines = with_named_threads("-T", "threads", env=UTF8).splitlines()
    assert all(line.isprintable() for line in lines), lines
    heading = next(line for line in lines if "CPU%" in line)
    point = heading.index("CPU%") + 2
    for shown in NAMES.values():
        line = next(line for line in lines if f" {shown} " in line)
        equal(columns(line[:line.index(".", line.index(shown))]), point, f"the point in {line}")


def test_text_is_ascii_in_the_c_locale():
    out = with_named_threads("-T", "all", env={**os.environ, "LC_ALL": "C"})
    assert out.isascii() and "a\\u65e5" in out, out


def test_text_shows_the_top_20_and_json_all():
    harness.need_root()
    many = (*EXACT, "--", "sh", "-c", "for i in $(seq 30); do /bin/true; done")
    lines = run("--summary", *many).stdout.splitlines()
    first_row = lines.index("processes, the top 20 of 32") + 2
    equal(lines.index("", first_row) - first_row, 20)
    equal(len(harness.summary(*many)[0]["tables"]["processes"]), 32)
    report, _ = harness.summary("--sort=pid", "--limit=5", *many)
    pids = [row["pid"] for row in report["tables"]["processes"]]
    equal((len(pids), pids), (5, sorted(pids, reverse=True)))


def test_csv_has_one_heading_and_tells_intervals_apart():
    harness.need_root()
    out = run("-f", "csv", "-T", "cpus", "-d", "100ms", "-n", 3).stdout
    rows = [row for row in csv.DictReader(io.StringIO(out)) if row["cpu"] in ("0", "cpu")]
    equal(len(rows), 3)
    equal([r["report_start_ns"] for r in rows[1:]], [r["report_end_ns"] for r in rows[:-1]])


def test_sorting_by_a_perf_counter_that_is_not_counted_says_so():
    harness.need_root()
    assert "not sorting by 'perf.cycles'" in run("--sort=perf.cycles", "--", "true").stderr


@harness.each("text", "csv", "json", "prometheus", slow=("text", "csv"))
def test_a_full_disk_ends_it(form):
    harness.need_root()
    done = run("-f", form, "-d", "50ms", "-o", "/dev/full", status=1, timeout=30)
    assert "tracetop: cannot write to /dev/full: No space left" in done.stderr, done.stderr


def test_a_closed_pipe_ends_it():
    harness.need_root()
    with harness.started(harness.TRACETOP, "-d", "50ms", "-T", "cpus",
                         stderr=subprocess.PIPE) as top:
        assert top.stdout.readline().startswith("tracetop ")
        top.stdout.close()
        equal(top.wait(30), 1)
        assert "tracetop: cannot write to standard output: its reader" in top.stderr.read()


@harness.each("json", "prometheus")
def test_a_bad_output_is_refused_before_the_command_runs(form):
    harness.need_root()
    with harness.scratch() as folder:
        done = run("-f", form, "-o", folder / "no" / "file", "--", "touch", folder / "ran",
                   status=1)
        assert f"{folder}/no/file: No such file" in done.stderr, done.stderr
        equal(list(folder.iterdir()), [])


harness.main()
