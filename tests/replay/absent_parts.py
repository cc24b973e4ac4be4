"""Any part of a trace or a recording can be absent. That part is unknown and said once; the rest plays."""
import os
import random
import shutil
import struct

import ctf_writer
import harness
from ctf_scenario import START_NS, Dialect, Scenario
from ctf_writer import PAGE, Comm, Long, lttng, perf
from harness import MS, US, equal, row, rows
from traces import DECODERS, read

TRACERS = {"lttng": lambda: Dialect(lttng()), "perf": lambda: Dialect(perf(), named_syscalls=False)}
CASES = [f"{tracer}; {decoder}" for tracer in TRACERS for decoder in DECODERS]


def empty_scenario(dialect, cpus=2):
    scenario = Scenario(dialect)
    scenario.events.clear()
    scenario.current = dict.fromkeys(range(cpus), 0)
    return scenario


def play(scenario, decoder="fast", keep=lambda event: True):
    events = sorted(filter(keep, scenario.events), key=lambda event: event[0])
    with harness.scratch() as folder:
        report, errors = read(ctf_writer.write(folder, scenario.dialect.style, events), decoder)
    equal(report["events"], len(events), "the number of events")
    return report, errors


def said_once(errors, *words):
    equal(len(errors.splitlines()), 1, errors)
    assert all(word in errors for word in words), errors


def hopper(dialect, away):
    """Thread 10 runs 1 ms on CPU 0, is moved to CPU `away` for 2 s, and comes back for 1 ms."""
    scenario = empty_scenario(dialect, 3)
    scenario.task(0, 0, "waking", 10, target_cpu=0)
    scenario.switch(10, 0, 0, 10)
    scenario.switch(1010, 0, dialect.preempted, 0)
    scenario.task(1020, 0, "migrate_task", 10, orig_cpu=0, dest_cpu=away)
    scenario.switch(1030, away, 0, 10)
    scenario.switch(2_001_030, away, dialect.preempted, 0)
    scenario.task(2_001_040, away, "migrate_task", 10, orig_cpu=away, dest_cpu=0)
    scenario.switch(2_001_050, 0, 0, 10)
    scenario.switch(2_002_050, 0, 1, 0)
    scenario.switch(100, 3 - away, 0, 11)
    scenario.switch(5100, 3 - away, 1, 0)
    return scenario


@harness.each(*(f"{case}; {cpu}" for case in CASES for cpu in (1, 2)))
def test_an_untraced_cpu_is_unknown_and_no_wait(case):
    tracer, decoder, away = case.split("; ")
    scenario = hopper(TRACERS[tracer](), int(away))
    whole, errors = play(scenario, decoder)
    equal((errors, whole["incomplete"], row(whole, "threads", tid=10)["run_ns"]), ("", False, 2002 * MS))

    report, errors = play(scenario, decoder, lambda event: event[1] != int(away))
    said_once(errors, f"no events from CPU {away},")
    thread = row(report, "threads", tid=10)
    equal((thread["run_ns"], thread["wait_ns"], report["incomplete"]), (2 * MS, 0, True))
    assert thread["unknown_ns"] >= 2000 * MS, thread
    equal(row(report, "threads", tid=11)["run_ns"], 5 * MS)
    equal(row(report, "cpus", cpu=int(away))["unknown_ns"], report["end_ns"] - report["start_ns"])
    equal(rows(report, "stalls"), [])


@harness.each(*TRACERS)
def test_a_cpu_that_is_only_silent_keeps_its_long_wait(tracer):
    """Thread 11 holds CPU 1 for more events than are read ahead, and thread 12 waits behind it."""
    scenario = empty_scenario(TRACERS[tracer]())
    scenario.current[1] = 11
    scenario.task(0, 0, "waking", 12, target_cpu=1)
    for i in range(34_000):
        scenario.switch(1 + i, 0, 1, 0 if i % 2 else 10)
    scenario.switch(50_000, 1, 1, 12)
    report, errors = play(scenario)
    equal((errors, report["incomplete"]), ("", False))
    equal(row(report, "threads", tid=12)["wait_ns"], 50 * MS)


def test_the_statedump_names_a_cpu_that_no_thread_visits():
    scenario = hopper(TRACERS["lttng"](), 1)
    for cpu in range(4):
        scenario.add(0, 0, ":lttng_statedump_cpu_topology", cpu_id=cpu)
    report, errors = play(scenario)
    said_once(errors, "no events from CPU 3,")
    equal(report["incomplete"], True)


@harness.each(*DECODERS)
def test_perfs_own_records_set_neither_the_start_nor_a_cpu(decoder):
    scenario = hopper(TRACERS["perf"](), 1)
    scenario.events = [(time, 1 - cpu if cpu < 2 else cpu, name,
                     {k: 1 - v if k.endswith("_cpu") else v for k, v in fields.items()}, more)
                    for time, cpu, name, fields, more in scenario.events if cpu != 1]
    scenario.events += [(0, 0, "perf_comm", {"pid": pid, "tid": pid, "comm": "old"}, {})
                     for pid in range(100, 40_000 if decoder == "fast" else 200)]
    scenario.events.append((START_NS + MS, 0, "perf_mmap2", {"pid": 10, "filename": "/lib"}, {}))
    report, errors = play(scenario, decoder)
    equal((report["start_ns"], (report["end_ns"] - START_NS) // US), (START_NS, 2_002_050))
    said_once(errors, "no events from CPU 0,")
    equal(row(report, "threads", tid=10)["wait_ns"], 0)


def half_busy(dialect, rival):
    """Thread 10 has every other 50 ms, and a read that spans each pause. `rival` has the rest."""
    scenario = empty_scenario(dialect)
    scenario.current[0] = rival
    for turn in range(10):
        at = turn * 100_000
        scenario.task(at, 0, "waking", 10, target_cpu=0)
        scenario.switch(at + 10, 0, 0, 10)
        if turn:
            scenario.leave(at + 20, 0, "read", 7)
        scenario.enter(at + 50_000, 0, "read", fd=0, count=7)
        scenario.switch(at + 50_010, 0, 1, rival)
    return scenario


def of_thread_10(scenario):
    """What `perf record` without -a, or `lttng track`, leaves: the events in its context."""
    current, kept = None, set()
    for event in scenario.events:
        if event[2].endswith("sched_switch"):
            current = event[3].get("prev_tid", event[3].get("prev_pid"))
        if current == 10:
            kept.add(event[0])
        if event[2].endswith("sched_switch"):
            current = event[3].get("next_tid", event[3].get("next_pid"))
    return lambda event: event[0] in kept


@harness.each(*(f"{case}; {rival}" for case in CASES for rival in (0, 11)))
def test_a_trace_of_some_tasks_has_syscalls_but_no_run_time(case):
    tracer, decoder, rival = case.split("; ")
    dialect = TRACERS[tracer]()
    dialect.contexts = tracer == "lttng"
    scenario = half_busy(dialect, int(rival))
    whole, errors = play(scenario, decoder)
    assert "only some tasks" not in errors, errors
    equal(row(whole, "threads", tid=10)["run_ns"], 500 * MS)

    report, errors = play(scenario, decoder, of_thread_10(scenario))
    said_once(errors, "only some tasks", "perf record -a" if tracer == "perf" else "lttng track")
    equal([(t["tid"], t["run_ns"], t["cpu_percent"], t["wait_ns"], t["read_bytes"])
           for t in rows(report, "threads")], [(10, None, None, None, 63)])
    equal(row(report, "syscalls", name="read")["calls"], 10)
    equal((rows(report, "stalls"), rows(report, "findings")), ([], []))


def test_without_contexts_a_filtered_trace_blames_no_bystander():
    scenario = half_busy(TRACERS["lttng"](), 11)
    report, errors = play(scenario, keep=of_thread_10(scenario))
    said_once(errors, "only some tasks", "tid context")
    equal(([t["tid"] for t in rows(report, "threads")], rows(report, "syscalls")), ([10], []))


ABSENT_CLASSES = {
    "lttng_statedump": ("no statedump", "ppid"),
    "sched_switch": ("no sched_switch;", "run_ns"),
    "sched_wak": ("no sched_waking;", "wait_ns"),
    "syscall_exit": ("no syscall exits;", "syscalls"),
    "block_rq_complete": ("no block_rq_complete;", "disk_write_bytes"),
}


@harness.each(*ABSENT_CLASSES)
def test_a_missing_kind_of_event_is_said(prefix):
    words, key = ABSENT_CLASSES[prefix]
    scenario = Scenario(Dialect(lttng(), contexts=True))
    report, errors = play(scenario, keep=lambda event: not event[2].startswith(prefix))
    said_once(errors, words)
    equal(row(report, "processes" if key == "ppid" else "threads", comm="alpha")[key], None)


def busy(dialect, turns):
    """On each of three CPUs a thread is woken and makes one write of 1 byte, every 100 us."""
    scenario = empty_scenario(dialect, 3)
    for turn in range(turns):
        for cpu in range(3):
            at = turn * 100 + cpu
            scenario.task(at, cpu, "waking", 10 + cpu, target_cpu=cpu)
            scenario.switch(at + 10, cpu, 0, 10 + cpu)
            scenario.call(at + 20, cpu, "write", 1, fd=1, count=1)
            scenario.switch(at + 60, cpu, 1, 0)
    scenario.add(0, 0, ":lttng_statedump_process_state", tid=10, pid=10, ppid=1, name=Comm("alpha"))
    scenario.events.sort(key=lambda event: event[0])
    return scenario


@harness.each("chan_1_1:starts late", "chan_1_0:ends early")
def test_a_stream_that_is_shorter_than_the_others_is_said(case):
    name, words = case.split(":")
    scenario = busy(Dialect(lttng(per_packet=50, rotate=True)), 30)
    with harness.scratch() as folder:
        (ctf_writer.write(folder, scenario.dialect.style, scenario.events) / name).unlink()
        report, errors = read(folder)
    said_once(errors, f"CPU 1's stream {words}")
    equal([report["incomplete"], *written(report)], [True, 30, 20, 30])


def written(report):
    return [sum(t["write_bytes"] for t in rows(report, "threads", tid=10 + cpu)) for cpu in range(3)]


def add_channel(folder):
    """A second channel, whose stream for each CPU is one packet with no events."""
    text = (folder / "metadata").read_text()
    stream = text[text.index("stream {"):text.index("event {")]
    (folder / "metadata").write_text(text + stream.replace("id = 0;", "id = 1;"))
    for cpu in range(3):
        packet = bytearray((folder / f"chan_{cpu}").read_bytes()[:PAGE])
        struct.pack_into("<I", packet, 20, 1)  # stream_id
        struct.pack_into("<QQ", packet, 48, 84 * 8, PAGE * 8)  # content_size, packet_size
        (folder / f"other_{cpu}").write_bytes(packet)


def test_one_channel_lacks_a_cpu():
    scenario = busy(Dialect(lttng(packed_metadata=False)), 30)
    with harness.scratch() as folder:
        ctf_writer.write(folder, scenario.dialect.style, scenario.events)
        add_channel(folder)
        whole, errors = read(folder)
        equal((errors, whole["incomplete"], written(whole)), ("", False, [30, 30, 30]))
        (folder / "chan_2").unlink()
        report, errors = read(folder)
    said_once(errors, "CPU 2's stream is missing")
    equal((report["incomplete"], written(report)), (True, [30, 30, 0]))


def record(folder, turns, *options):
    scenario = busy(TRACERS["lttng"](), turns)
    harness.run("--summary", "--record", folder / "whole", *options,
                ctf_writer.write(folder / "trace", scenario.dialect.style, scenario.events))
    whole, errors = read(folder / "whole", "")
    equal((errors, whole["incomplete"]), ("", False))
    return whole, shutil.copytree(folder / "whole", folder / "part") / "kernel"


@harness.each(*(f"{how} {cpu}" for how in ("gone", "empty") for cpu in range(3)))
def test_a_recording_without_one_cpus_file(case):
    how, cpu = case.split()
    with harness.scratch() as folder:
        whole, part = record(folder, 500)
        path = part / f"channel0_{cpu}_0"
        path.unlink()
        if how == "empty":
            path.touch()
        report, errors = read(part, "")
        harness.run("--dump", part)
    said_once(errors, str(path))
    equal(report["incomplete"], True)
    assert report["events"] + report["lost_events"] >= whole["events"] - 5, report["lost_events"]
    for other in {0, 1, 2} - {int(cpu)}:
        thread = row(report, "threads", tid=10 + other)
        equal((thread["write_bytes"], thread["run_ns"]), (500, 25 * MS))
        assert thread["wait_ns"] <= 10 * US, "only the first wait precedes the first missing event"
    equal(row(report, "cpus", cpu=int(cpu))["unknown_ns"], report["end_ns"] - report["start_ns"])


# The offsets in a packet of its magic number, and of its first event's sequence number.
@harness.each(0, 68 + 6)
def test_a_recording_goes_on_after_a_damaged_packet(at):
    with harness.scratch() as folder:
        whole, part = record(folder, 500)
        with open(part / "channel0_1_0", "r+b") as file:
            file.seek(5 * PAGE + at)
            file.write(b"junk")
        report, errors = read(part, "")
    said_once(errors, "channel0_1_0 is damaged")
    equal((report["incomplete"], report["events"] + report["lost_events"]), (True, whole["events"]))
    assert 0 < report["lost_events"] < (400 if at else 60), report["lost_events"]
    assert row(report, "cpus", cpu=1)["unknown_ns"] < (10 if at else 2) * MS
    assert row(report, "threads", tid=12)["wait_ns"] > 400 * 10 * US


def test_random_damage_to_a_recording_spares_the_other_files():
    chance = random.Random(1)
    with harness.scratch() as folder:
        _, part = record(folder, 100)
        path = part / "channel0_2_0"
        good = path.read_bytes()
        for _ in range(30):
            data = bytearray(good)
            for _ in range(4):
                data[chance.randrange(len(data))] = chance.randrange(256)
            path.write_bytes(data[:chance.choice((len(data), chance.randrange(len(data))))])
            report, errors = read(part, "")
            assert len(errors.splitlines()) <= 3, errors
            assert report["events"] >= 1000, report["events"]


@harness.each("channel0_0_1", "channel0_2_1", "channel0_?_1", "channel0_1_?")
def test_a_recording_without_part_of_its_segments(pattern):
    with harness.scratch() as folder:
        whole, part = record(folder, 1500, "--record-size=3M")
        segments = len(list(part.glob("channel0_0_*")))
        assert segments >= 3 and (part / "channel0_0_0").exists(), os.listdir(part)
        for path in list(part.glob(pattern)):
            path.unlink()
        report, errors = read(part, "")
    equal(len(errors.splitlines()), 3 if pattern.endswith("?") else 1, errors)
    equal((report["incomplete"], report["end_ns"]), (True, whole["end_ns"]))
    assert report["events"] + report["lost_events"] >= whole["events"] - 5, report["lost_events"]
    for cpu, count in enumerate(written(report)):
        lacks = pattern.split("_")[1] in ("?", str(cpu))
        assert count < 1200 if lacks else count >= 1498, (cpu, count)
    # Waits are measured again once every file is there, and none spans the gap.
    if not pattern.endswith("?"):
        assert row(report, "threads", tid=12)["wait_ns"] > 700 * 10 * US
        equal({t["latency_max_ns"] for t in rows(report, "threads")}, {10 * US})


def test_what_a_limit_leaves_out_is_said():
    scenario = Scenario(TRACERS["lttng"]())
    scenario.switch(5000, 0, 0, 10)
    scenario.call(5100, 0, "openat", 1 << 20, dfd=-100, filename="/far", flags=0)
    scenario.events.append((START_NS + 5 * MS, 9000, "test:marker", {"text": "far"}, {}))
    with harness.scratch() as folder:
        (folder / ("deep/" * 17)).mkdir(parents=True)
        _, errors = read(ctf_writer.write(folder / "trace", scenario.dialect.style, scenario.events).parent)
    for words in ("1 use of a file is unnamed", "CPUs from 8192 up", "1 folder more than 16 deep"):
        assert words in errors, errors


def test_damage_past_the_listed_is_counted():
    events = [(START_NS + i, 0, "app:tick", {"number": Long(i)}) for i in range(60)]
    with harness.scratch() as folder:
        with open(ctf_writer.write(folder, ctf_writer.ust(per_packet=1), events) / "chan_0", "r+b") as file:
            for packet in range(1, 60, 2):
                file.seek(packet * PAGE)
                file.write(b"junk")
        _, errors = read(folder)
    assert "damage in 10 more places" in errors, errors


harness.main()
