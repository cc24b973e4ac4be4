"""One scenario gives the same figures however it is written, and whichever decoder reads it."""
import os
import shutil

import ctf_writer
import harness
from ctf_scenario import DISK, START_NS, Dialect, Scenario
from ctf_writer import Comm, Long, Raw, lttng, perf, ust
from harness import MS, S, US, equal, row, rows
from traces import DECODERS, need_babeltrace, read

OLD = {"fd_key": "pid", "dead": 64, "killable": 130}
DIALECTS = {
    "2.13": Dialect(lttng()),
    "2.13, contexts, large headers": Dialect(lttng(header="large"), contexts=True),
    "2.13, enums, moved and added fields": Dialect(lttng(), enums=True, shuffled=True),
    "2.13, big-endian": Dialect(lttng(big=True)),
    "2.13, big-endian, aligned, large": Dialect(lttng(big=True, aligned=True, header="large")),
    "2.13, rotated files": Dialect(lttng(per_packet=4, rotate=True)),
    "2.13, CRLF": Dialect(lttng(crlf=True, packed_metadata=False)),
    "2.13, a slow clock": Dialect(lttng(frequency=10**6)),
    "2.10.12 on 4.15": Dialect(lttng("4.15.0", (10, 12)), fd_key="pid"),
    "2.10.8 on 4.15": Dialect(lttng("4.15.0", (10, 8)), 4096, 1026, 128, 258, fd_key="pid"),
    "2.8 on 4.4": Dialect(lttng("4.4.3", (8, 0)), 2048, 1026, **OLD),
    "2.5 on 3.10": Dialect(lttng("3.10.31", (5, 0), aligned=True), 1024, 512, old_names=True, **OLD),
    "2.3 on 3.2": Dialect(lttng("3.2.0", (3, 0), big=True, aligned=True), 512, 1, old_names=True,
                          **OLD),
    "perf": Dialect(perf(), named_syscalls=False),
    "perf, named syscalls": Dialect(perf()),
    "perf on 4.9, one stream": Dialect(perf("4.9.0", cpu_id=False), 4096, 1026, **OLD),
}

# In microseconds. Before its first switch, what a thread did is unknown.
THREADS = {
    10: {"run": 1310, "interrupted": 35, "wait": 100, "blocked": 490, "sleep": 2000},
    11: {"run": 1900, "interrupted": 0, "wait": 1000, "blocked": 0, "sleep": 1000},
    12: {"run": 300, "interrupted": 0, "wait": 200, "blocked": 0, "sleep": 0},
}


def check_threads(report):
    for tid, parts in THREADS.items():
        thread = row(report, "threads", tid=tid)
        equal({part: thread[f"{part}_ns"] / US for part in parts}, parts, f"thread {tid}")
    equal([(t["comm"], t["exited"], t["switches"], t["preemptions"])
           for t in sorted(rows(report, "threads"), key=lambda t: t["tid"])],
          [("alpha", False, 2, 0), ("beta", False, 2, 1), ("child", True, 1, 0)])


def check_devices(report):
    equal({(r["kind"], r["number"]): (r["count"], r["total_ns"]) for r in rows(report, "irqs")},
          {("hard", 5): (1, 10 * US), ("soft", 3): (1, 20 * US), ("vector", 236): (1, 5 * US)})
    equal(row(report, "irqs", kind="hard")["name"], "eth0")
    equal(row(report, "irqs", kind="vector")["name"], "local_timer")
    disk = row(report, "disks")
    equal((disk["writes"], disk["write_bytes"], disk["latency_max_ns"]), (1, 8192, 540 * US))
    equal(row(report, "threads", tid=10)["disk_write_bytes"], 8192)


def scenario_report(dialect, decoder="fast", edit=lambda events: events):
    events = edit(Scenario(dialect).events)
    with harness.scratch() as folder:
        report, errors = read(ctf_writer.write(folder, dialect.style, events), decoder)
    equal(report["events"], len(events), "the number of events")
    return report, errors


@harness.each(*(f"{name}; {decoder}" for name in DIALECTS for decoder in DECODERS))
def test_the_same_figures(case):
    name, decoder = case.split("; ")
    dialect = DIALECTS[name]
    report, errors = scenario_report(dialect, decoder)
    equal((errors, report["lost_events"], report["start_ns"]), ("", 0, START_NS))
    check_threads(report)
    check_devices(report)
    equal({r["name"]: (r["calls"], r["errors"]) for r in rows(report, "syscalls", pid=10)},
          {"read": (1, 0), "openat": (1, 0), "write": (3, 1), "dup2": (1, 0), "close": (1, 0)})
    if dialect.named_syscalls:
        equal(row(report, "files", pid=10, path="/data/out")["write_bytes"], 750)
    if "perf" not in name:
        equal(row(report, "files", pid=10, path="/data/alpha")["read_bytes"], 1000)
        equal((row(report, "disks")["device"], row(report, "processes", pid=12)["ppid"]),
              ("vda", 11))


def without(event, field=None):
    return lambda events: [
        (time, cpu, name, {k: v for k, v in fields.items() if (name, k) != (event, field)}, more)
        for time, cpu, name, fields, more in events if field or name != event]


def test_a_missing_field_is_named_and_only_its_feature_goes():
    report, errors = scenario_report(DIALECTS["2.13"], edit=without("block_rq_issue", "sector"))
    assert "block_rq_issue has no field sector" in errors, errors
    check_threads(report)
    equal(row(report, "threads", tid=10)["disk_write_bytes"], None)

    report, errors = scenario_report(DIALECTS["2.13"], edit=without("sched_switch", "prev_state"))
    assert "sched_switch has no field prev_state" in errors, errors
    check_devices(report)
    beta = row(report, "threads", tid=11)
    equal((beta["run_ns"], beta["sleep_ns"]), (1900 * US, 0))


def test_an_entry_with_no_exit_event_takes_no_time():
    report, _ = scenario_report(DIALECTS["2.13"], edit=without("irq_softirq_exit"))
    equal(row(report, "threads", tid=10)["interrupted_ns"], 15 * US)


def test_contexts_replace_switches():
    report, _ = scenario_report(DIALECTS["2.13, contexts, large headers"],
                             edit=without("sched_switch"))
    equal(row(report, "syscalls", pid=10, name="write")["calls"], 3)
    equal(row(report, "files", pid=10, path="/data/out")["write_bytes"], 750)
    equal(row(report, "threads", tid=10)["run_ns"], None)


def calls_report(*calls):
    """Of thread 10, which makes each (entry's name, its fields, the exit's fields)."""
    scenario = Scenario(DIALECTS["2.13"])
    scenario.switch(5000, 0, 0, 10)
    for i, (name, args, results) in enumerate(calls):
        scenario.add(5100 + 10 * i, 0, f":{name}", **args)
        scenario.add(5105 + 10 * i, 0, ":" + name.replace("entry", "exit"), **results)
    with harness.scratch() as folder:
        return read(ctf_writer.write(folder, scenario.dialect.style, scenario.events))[0]


def wrote(fd, size):
    return "syscall_entry_write", {"fd": fd, "count": size}, {"ret": size}


def test_bytes_follow_file_descriptors():
    peer = {"dport": 80, "v4addr": Raw("integer { size = 8; } {}[4]", bytes([10, 0, 0, 7]))}
    report = calls_report(
        ("syscall_entry_pipe2", {"flags": 0}, {"ret": 0, "fildes": [20, 21]}), wrote(21, 1),
        ("syscall_entry_socket", {"family": 2, "type": 1}, {"ret": 22}),
        ("syscall_entry_connect", {"fd": 22, **peer}, {"ret": -115}), wrote(22, 2),
        ("syscall_entry_open", {"filename": "/srv", "flags": 0}, {"ret": 23}),
        ("syscall_entry_openat", {"dfd": 23, "filename": "log", "flags": 1}, {"ret": 24}),
        ("syscall_entry_fcntl", {"fd": 24, "cmd": 1030, "arg": 30}, {"ret": 30}), wrote(30, 4),
        ("syscall_entry_open", {"filename": "/refused", "flags": 0}, {"ret": -13}), wrote(24, 8),
        ("syscall_entry_creat", {"pathname": "/new"}, {"ret": 24}), wrote(24, 16),
        ("syscall_entry_sendfile64", {"out_fd": 22, "in_fd": 3}, {"ret": 32}))
    written = {r["path"]: (r["kind"], r["write_bytes"]) for r in rows(report, "files", pid=10)}
    for path, figures in {"pipe": ("pipe", 1), "10.0.0.7:80": ("socket", 34),
                          "/srv/log": ("file", 12), "/new": ("file", 16)}.items():
        equal(written.get(path), figures, path)
    equal(row(report, "files", pid=10, path="/data/alpha")["read_bytes"], 1032)


def test_syscalls_by_number_have_their_abi():
    def unknown(prefix, number):
        return (f"{prefix}syscall_entry_unknown", {"id": number, "args": ctf_writer.Longs([0] * 6)},
                {"id": number, "ret": 0})
    report = calls_report(unknown("", 20), unknown("compat_", 20), unknown("", 9999),
                          unknown("", -1), ("compat_syscall_entry_getuid", {}, {"ret": 0}))
    for name in ("writev", "getpid", "syscall_9999", "syscall_-1", "getuid"):
        equal(row(report, "syscalls", name=name)["calls"], 1, name)


@harness.each("3.6.11", "4.4.3", "6.1.0")
def test_a_flush_ends(release):
    scenario = Scenario(Dialect(lttng(release)))
    issued, rwbs = {"3.6.11": (-1, 17), "4.4.3": (-1, 289), "6.1.0": (0, 1280)}[release]
    flush = {"dev": DISK, "nr_sector": 0, "rwbs": rwbs}
    scenario.add(5000, 0, ":block_rq_issue", sector=issued, **flush)
    if release != "3.6.11":
        scenario.add(5100, 0, ":block_rq_complete", sector=-1, **flush)
    with harness.scratch() as folder:
        disk = row(read(ctf_writer.write(folder, scenario.dialect.style, scenario.events))[0], "disks")
    equal((disk["writes"], disk["flushes"], disk["in_flight"]), (1, 1, 0))


def test_perf_counter_contexts():
    dialect = DIALECTS["2.13"]
    report, _ = scenario_report(dialect, edit=lambda events: [
        (*event[:4], {"perf_cpu_cpu_cycles": Long(3 * event[0])}) for event in events])
    for tid, parts in THREADS.items():
        equal(row(report, "threads", tid=tid)["perf"], {"cpu-cycles": 3 * parts["run"] * US})


def work(time_ns, name, **contexts):
    return time_ns, 1, f"work:{name}", {}, {"vpid": 10, "vtid": 10, **contexts}


@harness.each(*DECODERS)
def test_kernel_and_ust_share_a_clock(decoder):
    # One boot, though the clock was set in between; and another clock for the same instants.
    for style, shift_ns in ((ust(offset_s=1_700_000_000), 0),
                            (ust(offset_s=1_700_000_002, boot=ctf_writer.BOOT[:-1] + "0"), -2 * S)):
        with harness.scratch() as folder:
            ctf_writer.write(folder / "kernel", lttng(), Scenario(DIALECTS["2.13"]).events)
            ctf_writer.write(folder / "ust" / "uid" / "0" / "64-bit", style, [
                work(START_NS + shift_ns + us * US, name)
                for us, name in ((350, "begin"), (1150, "end"))])
            report, _ = read(folder, decoder, "--span=work:begin,work:end")
        equal((report["start_ns"], (report["end_ns"] - START_NS) // MS), (START_NS, 4))
        span = row(report, "spans")
        equal(span["total_ns"], 800 * US)
        # The ids of another boot say nothing about this one's threads.
        equal((span["blocked_ns"], span["unknown_ns"]), (0, 800 * US) if shift_ns else (490 * US, 0))


def test_one_boot_ignores_the_wall_clock():
    with harness.scratch() as folder:
        ctf_writer.write(folder / "kernel", lttng(), Scenario(DIALECTS["2.13"]).events)
        ctf_writer.write(folder / "ust", ust(offset_s=1_700_003_600), [work(START_NS + MS, "x")])
        equal((read(folder)[0]["end_ns"] - START_NS) // MS, 4)


def test_counters_come_from_their_events():
    events = [(START_NS + i * MS, 0, f"tracetop_counter:{name}",
               {"provider": "shop", "name": "orders", "pid": 77, "value": Long(value)},
               {"vpid": 77, "procname": Comm("till")})
              for i, (name, value) in enumerate((("created", 5), ("report", 9), ("destroyed", 12)))]
    with harness.scratch() as folder:
        counter = row(read(ctf_writer.write(folder, ust(), events))[0], "counters")
    equal([counter[key] for key in ("pid", "comm", "name", "value", "delta", "exited")],
          [77, "till", "orders", 12, 7, True])


def test_the_parts_of_a_session_are_one_trace():
    """Rotation puts later packets in another folder, and snapshots repeat some."""
    dialect = Dialect(lttng(per_packet=4, rotate=True))
    events = Scenario(dialect).events
    with harness.scratch() as folder:
        first = ctf_writer.write(folder / "b" / "kernel", dialect.style, events)
        second = shutil.copytree(first, folder / "a" / "kernel")
        for path in (*first.glob("chan_?_[034]"), *second.glob("chan_?_1")):
            path.unlink()
        report, errors = read(folder)
    equal((errors, report["events"], report["lost_events"]), ("", len(events), 0))
    check_threads(report)


def test_a_recording_reads_as_a_plain_trace_too():
    with harness.scratch() as folder:
        trace = ctf_writer.write(folder / "trace", lttng(), Scenario(DIALECTS["2.13"]).events)
        harness.run("--summary", "--record", folder / "recording", trace)
        check_threads(read(folder / "recording", "")[0])
        plain, _ = read(folder / "recording", "fast")
    for tid, parts in THREADS.items():
        thread = row(plain, "threads", tid=tid)
        equal((thread["run_ns"], thread["wait_ns"]), (parts["run"] * US, parts["wait"] * US))


def test_what_the_fast_decoder_declines_goes_to_babeltrace():
    need_babeltrace()
    text = Raw("integer { size = 8; encoding = UTF8; } {}[stream.event.context._size]", b"abc")
    with harness.scratch() as folder:
        ctf_writer.write(folder, ust(), [(START_NS, 0, "odd:one", {"text": text},
                                          {"size": Raw("integer { size = 8; } {}", b"\3")})])
        refusal = harness.run(folder, status=1, env={**os.environ, "TRACETOP_DECODER": "fast"})
        assert "stream.event.context._size" in refusal.stderr, refusal.stderr
        equal(row(read(folder, "")[0], "events")["last"], {"text": "abc"})


harness.main()
