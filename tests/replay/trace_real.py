"""Real traces, against the figures that Babeltrace's text gave and what their workloads did."""
import collections
import json
import re
import subprocess

import harness
from harness import MS, equal, near, row, rows
from traces import read

TRACES = ("guest-6.1", "many-threads", "bug446190", "hello-lost", "glxgears-cyg-profile",
          "lttng-tracefile-rotation", "crlf-metadata")


def totals(report, table, key, figure, **only):
    sums = collections.Counter()
    for found in rows(report, table, **only):
        sums[str(found[key])] += found[figure]
    return sums


@harness.each(*TRACES)
def test_exact_figures(name):
    folder = harness.need_traces()
    truth = json.loads((folder / f"{name}.json").read_text())
    report, errors = read(folder / name)
    equal((report["source"], report["events"], errors), ("ctf", truth["events"], ""))
    equal(report["lost_events"], 967_700 if name == "hello-lost" else 0, "lost_events")
    events = totals(report, "events", "name", "count")
    equal(sum(events.values()), truth["events"], "the events table's sum")
    for key, sums in (("commonest_events", events),
                      ("irq_counts", totals(report, "irqs", "number", "count", kind="hard")),
                      ("syscall_entries", totals(report, "syscalls", "name", "calls"))):
        equal({k: sums[k] for k in truth[key]}, truth[key], key)
    for thread in truth["threads"]:
        found = row(report, "threads", tid=thread["tid"])
        equal({key: found[key] for key in thread}, thread)


def in_order(report):
    return {**report, "tables": {name: sorted(table, key=json.dumps)
                                 for name, table in report["tables"].items()}}


# libbabeltrace2 gives up on hello-lost, whose timestamps step back.
@harness.each(*(name for name in TRACES if name != "hello-lost"))
def test_the_decoders_agree(name):
    path = harness.need_traces() / name
    fast, slow = (in_order(read(path, decoder)[0]) for decoder in ("fast", "babeltrace"))
    for table, expected in slow["tables"].items():
        for ours, theirs in zip(fast["tables"][table], expected):
            equal(ours, theirs, f"a row of {table}")
    assert fast == slow


def test_the_guest_did_what_its_workload_says():
    report, _ = read(harness.need_traces() / "guest-6.1")
    written = row(report, "files", path="/data/known.dat")
    equal((written["pid"], written["comm"], written["write_bytes"], written["writes"]),
          (224, "writer", 1048576, 256))
    near(row(report, "syscalls", pid=224, name="fsync")["total_ns"], 38437046, 2 * MS, "fsync")
    equal(row(report, "syscalls", pid=226, name="clock_nanosleep")["calls"], 200)
    disk = row(report, "disks", device="vda")
    equal([disk[key] for key in ("reads", "writes", "write_bytes", "flushes", "in_flight")],
          [0, 3, 2104 * 512, 2, 0])
    equal(row(report, "threads", tid=224)["disk_write_bytes"], 1048576)
    # The kernel starts a thread's CPU time a little before its switch, which only the sleeper's
    # 200 short turns make much of.
    for tid, comm, run_ms, margin_ms, preemptions in ((224, "writer", 134.956, 5, 1),
                                                      (225, "spinner", 505.58, 5, 50),
                                                      (226, "sleeper", 96.031, 35, 2)):
        thread = row(report, "threads", tid=tid)
        equal((thread["comm"], thread["exited"], thread["preemptions"]), (comm, True, preemptions))
        near(thread["run_ns"], run_ms * MS, margin_ms * MS, f"{comm}'s run time")
    equal(sorted(r["pid"] for r in rows(report, "processes", comm="shortlived", ppid=227)),
          list(range(228, 248)))
    assert row(report, "threads", tid=228)["perf"]["page-faults"] > 0
    equal(totals(report, "events", "name", "count")["work:begin"], 4)


def test_the_states_of_old_tracers():
    """2,296 switches leave a thread runnable with state 0, and 9 with the mark of preemption."""
    path = harness.need_traces() / "lttng-tracefile-rotation"
    harness.need_programs("babeltrace2")
    text = subprocess.run(["babeltrace2", path], capture_output=True, text=True, check=True).stdout
    switches = re.findall(r"prev_tid = ([1-9]\d*), prev_prio = -?\d+, prev_state = (\d+)", text)
    threads = rows(read(path)[0], "threads")
    equal(sum(t["preemptions"] for t in threads), sum(s in ("0", "4096") for _, s in switches))
    equal({t["tid"] for t in threads if t["exited"]}, {int(t) for t, s in switches if s == "128"})
    assert {t["tid"] for t in threads if t["blocked_ns"]} <= {
        int(t) for t, s in switches if s in ("2", "258")}


def test_payloads_read_as_babeltrace_prints_them():
    last = row(read(harness.need_traces() / "hello-lost")[0], "events")["last"]
    equal([last[key] for key in ("arrfield1", "arrfield2", "_seqfield1_length", "seqfield1",
                                 "seqfield2", "stringfield", "floatfield", "doublefield")],
          [[1, 2, 3], "test", 4, [116, 101, 115, 116], "test", "test", 2222, 2])
    equal(last["netintfield"], last["intfield"])


def test_a_trace_is_found_from_its_folder_or_its_metadata():
    top = harness.need_traces() / "lttng-tracefile-rotation"
    equal({read(path)[0]["events"] for path in (top, top / "kernel", top / "kernel" / "metadata")},
          {12305})


harness.main()
