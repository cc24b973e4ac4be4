"""Whose fault it was, on the real kernel, against what the victims timed themselves."""
import harness
from harness import MS, equal, row, rows
from kernel import EXACT, LOAD, SOURCES, each_source, observe


@harness.timing_dependent
@harness.each(*SOURCES)
def test_a_wait_behind_two_bursts_names_both(source):
    """Each time lies between two readings of the workload's clock, which steal moves as well."""
    report, at = observe(source, LOAD, "bursts")
    (stall,) = [stall for stall in rows(report, "stalls", tid=at["tid"])
                if at["armed_ns"] <= stall["start_ns"] <= at["fired_ns"]] or [None]
    assert stall, (at, report["tables"]["stalls"])
    end_ns = stall["start_ns"] + stall["duration_ns"]
    equal((stall["kind"], stall["cpu"], stall["ongoing"]), ("wait", at["cpu"], False))
    assert at["gzip_end_ns"] <= end_ns <= at["resumed_ns"], (stall, at)
    assert stall["duration_ns"] <= stall["irq_latency_ns"] <= end_ns - at["armed_ns"] + MS, (stall, at)

    shares = {culprit["name"]: culprit for culprit in stall["culprits"]}
    equal(sum(culprit["ns"] for culprit in stall["culprits"]), stall["duration_ns"])
    others_ns = stall["duration_ns"] - shares["backup"]["ns"] - shares["gzip"]["ns"]
    assert others_ns < stall["duration_ns"] / 4, stall
    for name, least, most in (
            ("backup", at["backup_end_ns"] - at["fired_ns"], at["gzip_start_ns"] - at["armed_ns"]),
            ("gzip", at["gzip_end_ns"] - at["gzip_start_ns"], at["resumed_ns"] - at["backup_end_ns"])):
        share = shares[name]
        equal((share["kind"], share["tid"]), ("thread", row(report, "threads", comm=name)["tid"]))
        assert least - others_ns <= share["ns"] <= most, (share, least, most)
        assert row(report, "waits", tid=at["tid"], reason="cpu", by=name)["total_ns"] >= share["ns"]
    equal(row(report, "threads", tid=at["tid"])["latency_max_ns"], stall["duration_ns"])
    text = row(report, "findings", kind="long-wait", tid=at["tid"])["text"]
    assert text.startswith(f"victim ({at['tid']}) waited") and "behind backup" in text, text


@harness.timing_dependent
@each_source
def test_a_chain_of_wakers_has_each_ones_reason(source):
    report, truth = observe(source, LOAD, "chain", 300, options=("-d", "100ms"))
    stall = row(report, "stalls", tid=truth["tid"], kind="lock")
    assert 300 * MS <= stall["duration_ns"] <= truth["locked_ns"]
    equal([(link["comm"], link["reason"]) for link in stall["chain"][:2]],
          [("holder", "pipe"), ("backend", "timer")])
    equal([(c["name"], c["ns"]) for c in stall["culprits"]], [("holder", stall["duration_ns"])])
    equal(row(report, "waits", comm="client", reason="lock", by="holder")["total_ns"], stall["duration_ns"])
    assert row(report, "waits", comm="holder", reason="pipe", by="backend")["total_ns"] >= 300 * MS


@harness.timing_dependent
@each_source
def test_loopback_traffic_is_woken_by_its_sender(source):
    report, _ = observe(source, LOAD, "loopback", 50)
    sleeps = rows(report, "waits", comm="receiver", reason="network")
    equal([(sleep["by"], sleep["count"]) for sleep in sleeps], [("sender", 50)])


@harness.timing_dependent
@each_source
def test_a_block_shows_while_it_lasts(source):
    harness.need_root()
    reports, _ = harness.reports(f"--source={source}", *EXACT, "-T", "stalls,cpus", "-d", "100ms",
                                 "--", LOAD, "block", 450)
    stalls = [stall for report in reports for stall in rows(report, "stalls", comm="blocked", kind="blocked")]
    equal([stall["ongoing"] for stall in stalls], [True] * (len(stalls) - 1) + [False])
    equal(len({stall["start_ns"] for stall in stalls}), 1)
    equal(stalls[2]["duration_ns"] - stalls[1]["duration_ns"], 100 * MS)
    assert stalls[-1]["duration_ns"] >= 450 * MS
    equal(stalls[-1]["culprits"][0]["name"], "blocker")


harness.main()
