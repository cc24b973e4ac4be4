"""-f perfetto of recordings and traces whose every event is known."""
import ctf_writer
import harness
import perfetto_trace
import profiles
import terminal
from ctf_scenario import START_NS, Dialect, Scenario
from harness import MS, S, US, equal
from perfetto_trace import IRQ_ENTRY, NEWTASK, SOFTIRQ_ENTRY, SOFTIRQ_EXIT, WAKING, export

# tests/unit/export/record_fixture.c has its events.
RECORDING = harness.SOURCE / "tests/data/recording-2"
RECORDING_START_NS = 500 * S
SHOP, BACKUP, GZIP = 100, 200, 201
RUNNABLE, SLEEPING, BLOCKED, DEAD = 0, 1, 2, 16


def test_cpus_and_thread_states():
    trace, _ = export(RECORDING)
    equal([(cpu, tid, start_ns - RECORDING_START_NS, ns, state)
           for cpu, tid, start_ns, ns, state in trace.runs],
          [(0, BACKUP, 0, 30 * MS, RUNNABLE), (0, SHOP, 30 * MS, 3 * MS, BLOCKED),
           (1, SHOP, 45100 * US, 4900 * US, SLEEPING), (1, GZIP, 62 * MS, 8 * MS, DEAD)])
    equal([(own[2], event[5]) for event, own in trace.events(WAKING)], [(SHOP, 8), (SHOP, 16)],
          "the wake-ups, from an interrupt and from a softirq")
    equal([(event[2], own[1]) for event, own in trace.events(NEWTASK)], [(BACKUP, GZIP)])
    equal([own.text(2) for _, own in trace.events(IRQ_ENTRY)], ["local_timer", "ahci"])
    equal({track.name for track in trace.tracks.values() if track.tid is None and track.pid},
          {"shop", "backup", "gzip", "shop:orders"}, "the tracks of processes")


def test_syscalls_events_and_counters():
    trace, _ = export(RECORDING)
    (read,), (order,) = trace.named("read"), trace.named("shop:order")
    equal((read.track.tid, read.duration_ns, read.args),
          (SHOP, 14 * MS, {"path": "/data/orders", "result": 4096}))
    assert order.track.tid == SHOP and 'item="tea"' in order.args["payload"], order
    equal(dict(trace.counters), {"shop:orders": [42]})


def test_spans():
    trace, _ = export("--span=shop:order,signal:*", RECORDING)
    (span,) = trace.named("shop:order,signal:*")
    equal((span.track.tid, span.duration_ns), (SHOP, 18 * MS))


def test_a_stall_comes_once_however_many_intervals_it_lasts():
    for interval in ("1s", "5ms"):
        trace, _ = export("-d", interval, RECORDING)
        (wait,) = [stall for stall in trace.named("stall: wait") if stall.track.tid == SHOP]
        (block,) = trace.named("stall: blocked")
        equal((wait.duration_ns, wait.args["culprit"]), (20 * MS, "backup"))
        equal((block.duration_ns, block.stack),
              (12 * MS, ["0xffffffff81000020", "0xffffffff81000010"]))


def test_findings_and_losses_are_markers():
    trace, _ = export(RECORDING)
    (finding,) = [found for found in trace.slices if found.args.get("kind") == "long-wait"]
    assert finding.name.startswith("shop (100) waited 20 ms"), finding
    equal(finding.start_ns - RECORDING_START_NS, 10 * MS)
    equal(trace.named("Events were lost")[0].start_ns - RECORDING_START_NS, 90 * MS)


def test_a_selection_keeps_the_cpus_whole():
    trace, _ = export("-p", GZIP, RECORDING)
    equal(len(trace.runs), 4)
    equal({found.track.tid for found in trace.slices}, {None, GZIP})


def test_a_finding_that_goes_on_has_one_marker_and_names_stay_text():
    with profiles.made_up_recording() as recording:
        trace, _ = export(recording)
    equal([found.args["function"] for found in trace.slices if found.args.get("kind") == "hot-code"],
          ["tokenize"])
    assert r"a;b\x0a\x1b[2J" in [track.name for track in trace.tracks.values()]


@harness.each("lttng", "perf")
def test_a_foreign_trace(tracer):
    scenario = Scenario(Dialect(getattr(ctf_writer, tracer)(), named_syscalls=tracer == "lttng"))
    with harness.scratch() as folder:
        trace, _ = export(ctf_writer.write(folder, scenario.dialect.style, scenario.events))
    equal([trace.run_ns(tid) for tid in (10, 11, 12)], [1310 * US, 1900 * US, 300 * US])
    equal([(call.track.tid, call.start_ns - START_NS, call.duration_ns)
           for call in trace.named("openat")], [(10, 400 * US, 700 * US)])
    equal(len([found for found in trace.slices if found.name.endswith("marker")]), 2,
          "the number of events that no thread is known to have emitted")
    equal([event[1] - START_NS for kind in (SOFTIRQ_ENTRY, SOFTIRQ_EXIT)
           for event, _ in trace.events(kind)], [240 * US, 260 * US])


def test_wrong_calls_are_refused():
    for option in ("--table=threads", "--summary", "--limit=1", "--dump"):
        errors = harness.run("-f", "perfetto", option, RECORDING, status=2).stderr
        assert "no report" in errors, errors
    with terminal.tracetop("-f", "perfetto", RECORDING) as screen:
        screen.wait("is not text")
        screen.finish(status=2)


harness.main()
