"""Whose fault it was, on the real kernel, against what the victims timed themselves."""
import harness
from harness import MS, each, equal, near, row, rows
from kernel import LOAD, SOURCES, observe, steal_ns


@each(*SOURCES)
def test_a_wait_behind_two_bursts_names_both(source):
    report, truth = observe(source, LOAD, "bursts")
    stall = rows(report, "stalls", tid=truth["tid"])[0]
    # A timer that the hypervisor delivers late is late before the kernel can know.
    margin = 2 * MS + steal_ns(report)
    equal((stall["kind"], stall["cpu"], stall["ongoing"]), ("wait", truth["cpu"], False))
    near(stall["duration_ns"], truth["late_ns"], margin, "the stall")
    equal(sum(culprit["ns"] for culprit in stall["culprits"]), stall["duration_ns"])
    for culprit, name in zip(stall["culprits"], ("backup", "gzip")):
        equal((culprit["kind"], culprit["name"]), ("thread", name))
        equal(culprit["tid"], row(report, "threads", comm=name)["tid"])
        near(culprit["ns"], truth[f"{name}_ns"], margin, f"{name}'s share")
        assert row(report, "waits", tid=truth["tid"], reason="cpu", by=name)["total_ns"] >= culprit["ns"]
    assert stall["duration_ns"] <= stall["irq_latency_ns"] < stall["duration_ns"] + margin
    equal(row(report, "threads", tid=truth["tid"])["latency_max_ns"], stall["duration_ns"])
    text = row(report, "findings", kind="long-wait", tid=truth["tid"])["text"]
    assert text.startswith(f"victim ({truth['tid']}) waited") and "behind backup" in text, text


@each(*SOURCES)
def test_a_chain_of_wakers_has_each_ones_reason(source):
    report, truth = observe(source, LOAD, "chain", 300, options=("-d", "100ms"))
    stall = row(report, "stalls", tid=truth["tid"], kind="lock")
    assert 200 * MS < stall["duration_ns"] <= truth["locked_ns"]
    equal([(link["comm"], link["reason"]) for link in stall["chain"][:2]],
          [("holder", "pipe"), ("backend", "timer")])
    equal([(c["name"], c["ns"]) for c in stall["culprits"]], [("holder", stall["duration_ns"])])
    equal(row(report, "waits", comm="client", reason="lock", by="holder")["total_ns"], stall["duration_ns"])
    assert row(report, "waits", comm="holder", reason="pipe", by="backend")["total_ns"] > 200 * MS


@each(*SOURCES)
def test_loopback_traffic_is_woken_by_its_sender(source):
    report, _ = observe(source, LOAD, "loopback", 50)
    sleeps = rows(report, "waits", comm="receiver", reason="network")
    by_sender = sum(sleep["count"] for sleep in sleeps if sleep["by"] == "sender")
    assert by_sender >= 20 and by_sender >= 0.9 * sum(sleep["count"] for sleep in sleeps), sleeps


@each(*SOURCES)
def test_a_block_shows_while_it_lasts(source):
    harness.need_root()
    reports, _ = harness.reports(f"--source={source}", "-T", "stalls", "-d", "200ms",
                                 "--", LOAD, "block", 900)
    stalls = [stall for report in reports for stall in rows(report, "stalls", comm="blocked", kind="blocked")]
    equal([stall["ongoing"] for stall in stalls], [True] * (len(stalls) - 1) + [False])
    equal(len({stall["start_ns"] for stall in stalls}), 1)
    equal(stalls[2]["duration_ns"] - stalls[1]["duration_ns"], 200 * MS)
    assert stalls[-1]["duration_ns"] >= 900 * MS
    equal(stalls[-1]["culprits"][0]["name"], "blocker")


harness.main()
