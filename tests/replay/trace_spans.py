"""Spans and traced functions in real traces."""
import harness
from harness import equal, row, summary

PARTS = ("run_ns", "wait_ns", "sleep_ns", "blocked_ns")


def test_functions_in_a_trace_without_a_kernel():
    """Babeltrace counts 2,487 exits, and shows one call of 0x403d60 that takes 13,781,006 ns."""
    report, _ = summary(harness.need_traces() / "glxgears-cyg-profile")
    equal(sum(r["count"] for r in report["tables"]["spans"]), 2487)
    span = row(report, "spans", name="0x403d60")
    equal((span["comm"], span["total_ns"], span["run_ns"]), ("glxgears", 13781006, None))


def test_nested_spans_in_a_trace():
    """The times are from Babeltrace's: four begins and then four ends, on one thread."""
    report, _ = summary("--span=work:begin,work:end", harness.need_traces() / "guest-6.1")
    span = row(report, "spans", pid=221)
    equal((span["count"], span["total_ns"], span["max_ns"]), (4, 3118851190, 2041317349))
    equal(sum(span[part] for part in PARTS), span["total_ns"], "the sum of the parts")


harness.main()
