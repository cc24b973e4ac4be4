"""Traces with losses or damage, and input that is no trace."""
import os
import random
import shutil

import ctf_writer
import harness
from ctf_scenario import START_NS, Dialect, Scenario
from ctf_writer import PAGE, Long, lttng, ust
from harness import MS, US, equal, row, rows
from traces import DECODERS, read


def ticks(folder, count=1000, lost=None, **options):
    """Packets of a page and 100 events each. An event takes 8 bytes, after 84 of header."""
    events = [(START_NS + i * US, 0, "app:tick", {"number": i}) for i in range(count)]
    return ctf_writer.write(folder, ust(**{"per_packet": 100, **options}), events, lost)


def turns(**options):
    """Threads 10 and 11 take turns of 1 ms on CPU 0, in packets of 10 switches."""
    scenario = Scenario(Dialect(lttng(per_packet=10, **options)))
    scenario.events.clear()
    scenario.task(0, 0, "waking", 11, target_cpu=0)
    for i in range(1, 41):
        scenario.switch(i * 1000, 0, 0, 10 + i % 2)
    return scenario


def overwrite(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


@harness.each(*DECODERS)
def test_discarded_events_are_counted(decoder):
    with harness.scratch() as folder:
        report, _ = read(ticks(folder, lost={(0, 2): 70, (0, 9): 7}), decoder)
    equal((report["events"], report["lost_events"]), (1000, 77))


@harness.each(*DECODERS)
def test_nothing_is_measured_across_a_loss(decoder):
    scenario = turns()
    events = scenario.events[:20] + scenario.events[30:]
    with harness.scratch() as folder:
        report, _ = read(ctf_writer.write(folder, scenario.dialect.style, events, {(0, 1): 10}), decoder)
    equal(report["lost_events"], 10)
    equal({t["latency_max_ns"] for t in rows(report, "threads")}, {MS})
    assert row(report, "cpus")["unknown_ns"] >= 11 * MS
    # libbabeltrace2 does not tell where in the packet the loss was.
    equal(sum(t["run_ns"] for t in rows(report, "threads")), (28 if decoder == "fast" else 19) * MS)


@harness.each(*DECODERS)
def test_a_missing_packet_is_a_loss(decoder):
    scenario = turns(rotate=True)
    with harness.scratch() as folder:
        ctf_writer.write(folder, scenario.dialect.style, scenario.events)
        (folder / "chan_0_3").unlink()
        report, errors = read(folder, decoder)
    assert "1 whole packet is missing" in errors, errors
    equal((report["events"], {t["latency_max_ns"] for t in rows(report, "threads")}), (31, {MS}))


@harness.each("chan_1_1", "chan_1_0")
def test_a_cpu_whose_files_start_late_or_end_early(lost_file):
    """Thread 12 is woken and runs at once, but on a CPU whose file for that time is gone."""
    scenario = turns(rotate=True)
    for i in range(20):
        scenario.switch(i * 2000, 1, 1, 0 if i % 2 else 12)
        scenario.task(i // 2 * 4000, 0, "waking", 12, target_cpu=1)
    scenario.events.sort(key=lambda event: (event[0], event[1]))
    with harness.scratch() as folder:
        ctf_writer.write(folder, scenario.dialect.style, scenario.events)
        (folder / lost_file).unlink()
        report, _ = read(folder)
    equal(row(report, "threads", tid=12)["wait_ns"], 0)
    assert row(report, "cpus", cpu=1)["unknown_ns"] >= 20 * MS


def test_timestamps_that_step_back():
    events = [(START_NS + us * US, 0, "app:tick", {}) for us in (0, 500, 400, 600, 100, 900)]
    with harness.scratch() as folder:
        report, errors = read(ctf_writer.write(folder, ust(per_packet=2), events))
    equal((errors, report["events"], report["lost_events"]), ("", 6, 0))
    equal((report["end_ns"] - report["start_ns"]) // US, 900)


def test_events_and_packets_larger_than_the_window():
    events = [(START_NS + i, 0, "app:text", {"text": "x" * size, "number": Long(i)})
              for i, size in enumerate([1000] * 200 + [300_000, 5] + [77] * 3000)]
    with harness.scratch() as folder:
        report, errors = read(ctf_writer.write(folder, ust(aligned=True, per_packet=2500), events))
    equal((errors, report["events"]), ("", len(events)))
    equal(row(report, "events")["last"], {"text": "x" * 77, "number": len(events) - 1})


@harness.each("10 0", f"{3 * PAGE + 40} 300", f"{3 * PAGE + 84 + 8 * 20} 320",
              f"{3 * PAGE + 84 + 8 * 20 + 6} 320", f"{3 * PAGE + 2000} 400")
def test_a_cut_trace_gives_what_it_holds(case):
    size, count = map(int, case.split())
    with harness.scratch() as folder:
        ticks(folder / "whole", 5)
        os.truncate(ticks(folder / "cut") / "chan_0", size)
        report, errors = read(folder)
        assert f"{folder}/cut/chan_0 is cut short" in errors, errors
    equal(report["events"], 5 + count)


DAMAGE = {
    "magic": (0, b"junk", 900),
    "time": (32, b"\x7f" * 8, 900),
    "content size": (48, b"\xff" * 8, 900),
    "packet size": (56, bytes(8), 900),
    "event id": (84 + 8 * 30, b"\x1e", 930),
    "event time": (84 + 8 * 30, b"\x1f" + bytes(4) + b"\x33" * 8, 930),
    "event time with its top bit set": (84 + 8 * 30, b"\x1f" + bytes(4) + b"\xcc" * 8, 930),
}


@harness.each(*DAMAGE)
def test_damage_costs_only_its_packet(kind):
    at, data, count = DAMAGE[kind]
    with harness.scratch() as folder:
        overwrite(ticks(folder) / "chan_0", 3 * PAGE + at, data)
        report, errors = read(folder)
        assert f"{folder}/chan_0 is damaged" in errors, errors
    equal((report["events"], (report["end_ns"] - START_NS) // US), (count, 999))


def test_random_damage_never_crashes():
    chance = random.Random(1)
    scenario = Scenario(Dialect(lttng(per_packet=6), contexts=True))
    for _ in range(40):
        with harness.scratch() as folder:
            path = ctf_writer.write(folder, scenario.dialect.style, scenario.events) / "chan_1"
            for _ in range(8):
                overwrite(path, chance.randrange(4) * PAGE + chance.randrange(400),
                          chance.randbytes(1))
            assert read(folder)[0]["events"] >= sum(event[1] == 0 for event in scenario.events)


def test_cut_metadata_gives_the_events_that_it_describes():
    events = [(START_NS + i, 0, f"app:kind{i // 5}", {}) for i in range(10)]
    with harness.scratch() as folder:
        path = ctf_writer.write(folder, ust(packed_metadata=False), events) / "metadata"
        os.truncate(path, path.stat().st_size - 9)
        report, errors = read(folder)
        assert f"{path} is cut short" in errors and "metadata lacks" in errors, errors
    equal(report["events"], 5)


def test_a_trace_with_no_events():
    with harness.scratch() as folder:
        (ticks(folder) / "chan_0").write_bytes(b"")
        done = harness.run("--summary", "-f", "json", folder, status=1)
    assert "no events" in done.stderr, done.stderr


def refusal(path):
    errors = harness.run("--summary", path, status=1).stderr
    assert errors.startswith("tracetop: "), errors
    return errors


NO_TRACES = {
    "trace.tar.gz": (b"\x1f\x8b\x08", "gzip archive", "tar xf"),
    "trace.tar": (bytes(257) + b"ustar", "tar archive", "tar xf"),
    "trace.zip": (b"PK\x03\x04", "zip archive", "unzip"),
    "perf.data": (b"PERFILE2", "perf.data recording", "perf data convert"),
    "trace.dat": (b"\x17\x08\x44tracing6", "ftrace", "tracetop --record"),
    "trace.txt": (b"# tracer: nop\n", "ftrace", "tracetop --record"),
}


@harness.each(*NO_TRACES)
def test_other_formats_are_named(name):
    head, *words = NO_TRACES[name]
    with harness.scratch() as folder:
        (folder / name).write_bytes(head)
        for errors in (refusal(folder / name), refusal(folder)):
            assert all(word in errors for word in (name, *words)), errors


def test_paths_with_no_trace():
    with harness.scratch() as folder:
        assert "No such file" in refusal(folder / "absent")
        (folder / "loop").symlink_to(".")
        os.mkfifo(folder / "metadata")
        assert f"no trace in {folder}" in refusal(folder)
        assert "is not a trace" in refusal(folder / "metadata")
        assert "tracetop -- " in refusal(shutil.which("true"))
        assert "name the trace's folder" in refusal(ticks(folder / "one") / "chan_0")
        (folder / "one" / "metadata").unlink()
        assert "not its metadata file" in refusal(folder / "one")


def test_bad_metadata_is_refused_with_its_place():
    with harness.scratch() as folder:
        path = ticks(folder, packed_metadata=False) / "metadata"
        text = path.read_text()
        path.write_text("\n\n\ntypealias nothing := x;\n" + text)
        assert f"{path}: line 4: no type is called 'nothing'" in refusal(folder)
        path.write_text("")
        assert "not a CTF trace's metadata" in refusal(folder)
        os.truncate(path, 1 << 33)
        assert "limit of 64 MiB" in refusal(folder)


def test_one_bad_trace_spares_the_others():
    with harness.scratch() as folder:
        ticks(folder / "b")
        for name in "ac":
            (ticks(folder / name) / "metadata").write_text("nonsense;")
        report, errors = read(folder)
        assert f"{folder}/a is left out" in errors and f"{folder}/c is left out" in errors, errors
    equal(report["events"], 1000)


def test_two_kernel_traces_are_not_mixed():
    scenario = turns()
    with harness.scratch() as folder:
        for name in ("monday", "tuesday"):
            ctf_writer.write(folder / name, scenario.dialect.style, scenario.events)
        assert f"name one of them: {folder}/monday, {folder}/tuesday" in refusal(folder)


harness.main()
