"""Spans, traced functions and source lines, with real programs and a real session daemon."""
import harness
from harness import MS, equal, near, row, summary, workload

PARTS = ("run_ns", "wait_ns", "sleep_ns", "blocked_ns")


@harness.each("bpf", "perf")
def test_work_and_sleep_are_told_apart(source):
    harness.need_root()
    report, _ = summary(f"--source={source}", "-u", "work:*", "--span=work:begin,work:end",
                        "--", workload("ust_app"), "spans", 200)
    span = row(report, "spans", name="work:begin,work:end")
    equal((span["comm"], span["count"]), ("ust_app", 200))
    assert span["p50_ns"] >= 3.8 * MS, span
    # A busy machine can lengthen any part. It cannot shorten these, or make them the same.
    assert 0.95 * 200 * MS <= span["run_ns"] < span["sleep_ns"], span
    assert span["sleep_ns"] >= 0.95 * 600 * MS, span
    near(sum(span[part] for part in PARTS), span["total_ns"], span["total_ns"] / 20, "the sum")


def test_an_event_has_its_source_line():
    harness.need_root()
    source = (harness.SOURCE / "tests/workloads/ust_app.c").read_text(encoding="utf-8")
    report, _ = summary("-u", "work:*", "-u", "lttng_ust_tracef:*", "--", workload("ust_app"),
                        "spans", 1, "tracef", 1)
    for name, call in (("work:end", "(work, end,"), ("lttng_ust_tracef:event", "_tracef(")):
        line = source[:source.index(call)].count("\n") + 1
        found = row(report, "events", name=name)["source"]
        assert found and found.endswith(f"ust_app.c:{line}"), f"{name} is at {found}, not {line}"


@harness.each("profiled_app", "profiled_app_fast")
def test_functions_become_named_spans(program):
    harness.need_root()
    report, printed = summary("-u", "lttng_ust_cyg_profile*", "--", workload(program))
    parent, child = map(int, printed.split())
    counts = {(r["pid"], r["name"]): r["count"] for r in report["tables"]["spans"]}
    equal(counts, {(parent, "main"): 1, (parent, "serve"): 20, (parent, "doze"): 40,
                   (child, "doze"): 7})
    doze = row(report, "spans", pid=parent, name="doze")
    assert 40 * MS <= doze["total_ns"] <= row(report, "spans", name="serve")["total_ns"], doze


def test_a_span_between_kernel_tracepoints():
    harness.need_root()
    begin, end = "syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep"
    report, _ = summary("-e", begin, "-e", end, f"--span={begin},{end}", "--", "sleep", "0.2")
    span = row(report, "spans", comm="sleep")
    equal(span["count"], 1)
    assert span["total_ns"] >= span["sleep_ns"] >= 150 * MS, span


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
