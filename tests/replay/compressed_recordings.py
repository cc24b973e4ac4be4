"""--compress and --trigger with kinds of finding, on synthetic events."""
import json
import os
import struct

import harness
from harness import RECORDING, equal, row, rows, run, scratch, summary
from recordings import SYNTHESIZE, assert_same, count_in_babeltrace, output_of, unpack

EVENTS = 150_000


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def compressed(folder, *options, events=EVENTS):
    """A recording of two CPUs, and the report on the events that it was made from."""
    output_of(SYNTHESIZE, folder / "plain", "sched", events, 2, 8)
    direct, _ = summary(f"--record={folder}/r", "--compress", *options, folder / "plain")
    return folder / "r", direct


def inner_frame(path):
    """The offset of a large frame that has others on both sides. Where frames end depends on the clock."""
    data, at, found = path.read_bytes(), 0, []
    while at < len(data):
        found.append((at, 16 + struct.unpack_from("<I", data, at + 8)[0]))
        at += found[-1][1]
    return max(found[1:-2], key=lambda frame: frame[1])[0]


def test_it_is_read_directly_and_after_zstd():
    with scratch() as folder:
        recording, direct = compressed(folder)
        equal({path.suffix for path in recording.glob("kernel/*")}, {".zst"})
        assert bytes_under(recording) < bytes_under(folder / "plain") / 3
        for path in recording, recording / "kernel/metadata.zst":
            assert_same(summary(path)[0], direct)
        unpack(recording)
        assert_same(summary(recording)[0], direct)
        assert count_in_babeltrace(recording) > EVENTS


def test_both_forms_in_one_folder_are_played_once():
    harness.need_programs("zstd")
    with scratch() as folder:
        recording, direct = compressed(folder, events=5000)
        for name in "channel0_1_0", "metadata", "channel0_0_0":
            output_of("zstd", "-d", recording / f"kernel/{name}.zst")
            assert_same(summary(recording)[0], direct)


def test_the_bound_is_on_compressed_bytes():
    with scratch() as folder:
        recording, direct = compressed(folder, "--record-size=1M", events=400_000)
        assert 1 << 19 < bytes_under(recording) <= 1 << 20
        replayed, _ = summary(recording)
        assert replayed["start_ns"] > direct["start_ns"]
        equal((replayed["end_ns"], replayed["lost_events"]), (direct["end_ns"], 0))


@harness.each(("magic", 0), ("size", 8), ("data", 200))
def test_a_damaged_frame_is_named_and_the_rest_is_played(case):
    with scratch() as folder:
        recording, direct = compressed(folder)
        path = recording / "kernel/channel0_1_0.zst"
        data = bytearray(path.read_bytes())
        data[inner_frame(path) + case[1]] ^= 0x10
        path.write_bytes(data)
        done = run("--summary", "-f", "json", "-T", "cpus", recording)
        report = json.loads(done.stdout)
        assert f"{path} is damaged" in done.stderr, done.stderr
        equal(report["end_ns"], direct["end_ns"], "the end")
        assert 0 < row(report, "cpus", cpu=1)["unknown_ns"] < 0.7 * (report["end_ns"] - report["start_ns"])
        equal(report["events"] + report["lost_events"], EVENTS, "the events played and lost")


@harness.each(5, 100)
def test_a_file_that_is_cut_short_is_named(kept):
    with scratch() as folder:
        recording, _ = compressed(folder)
        path = recording / "kernel/channel0_1_0.zst"
        os.truncate(path, inner_frame(path) + kept)
        done = run("--summary", "-f", "json", recording)
        assert f"{path} is cut short" in done.stderr, done.stderr
        assert 0.4 * EVENTS < json.loads(done.stdout)["events"] < EVENTS


def test_what_another_program_compressed_is_refused():
    harness.need_programs("zstd")
    with scratch() as folder:
        output_of(SYNTHESIZE, folder / "r", "sched", 1000)
        output_of("zstd", "-q", "--rm", "-r", folder / "r")
        assert "zstd -d" in run("--summary", folder / "r", status=1).stderr


def test_only_a_finding_of_the_named_kind_triggers():
    with scratch() as folder:
        finding = row(summary(RECORDING)[0], "findings", kind="long-wait")
        for number, kinds in enumerate(("long-wait", "deadlock,1m,long_wait", "findings")):
            done = run("--summary", f"--record={folder}/{number}", f"--trigger={kinds}", RECORDING)
            assert "around a finding of kind" in done.stderr, done.stderr
            assert rows(summary(folder / str(number))[0], "findings", text=finding["text"])
        done = run("--summary", f"--record={folder}/none", "--trigger=deadlock", RECORDING)
        assert "no finding that --trigger names" in done.stderr, done.stderr
        equal(list((folder / "none").iterdir()), [])


@harness.each(("--compress", "--record=DIR"), ("--flight-size=64M", "--trigger"), ("--flight-size=1K", "'1K'"),
              ("--record=r --trigger=deadlok", "deadlock"), ("--record=r --trigger=0", "'0'"),
              ("--record=r --trigger=1s,", "''"), ("--record=r --config=muted --trigger=stuck", "is muted"))
def test_a_wrong_call_says_why(case):
    with scratch() as folder:
        (folder / "muted").write_text("[findings]\nmute=stuck\n")
        assert case[1] in run("--summary", *case[0].split(), RECORDING, status=2, cwd=folder).stderr
        assert not (folder / "r").exists()


harness.main()
