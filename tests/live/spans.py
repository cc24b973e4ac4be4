"""Spans, traced functions and source lines, with real programs and a real session daemon."""
import apps
import harness
from harness import MS, equal, near, row, summary, workload
from kernel import EXACT, each_source

PARTS = ("run_ns", "wait_ns", "sleep_ns", "blocked_ns")


@harness.timing_dependent
@each_source
def test_work_and_sleep_are_told_apart(source):
    apps.need_lttng()
    report, _ = summary(f"--source={source}", *EXACT, "-u", "work:*", "--span=work:begin,work:end",
                        "--", workload("ust_app"), "spans", 200)
    span = row(report, "spans", name="work:begin,work:end")
    equal((span["comm"], span["count"]), ("ust_app", 200))
    assert span["p50_ns"] >= 3.8 * MS, span
    # A busy machine can lengthen any part. It cannot shorten these, or make them the same.
    assert 0.95 * 200 * MS <= span["run_ns"] < span["sleep_ns"], span
    assert span["sleep_ns"] >= 0.95 * 600 * MS, span
    near(sum(span[part] for part in PARTS), span["total_ns"], span["total_ns"] / 20, "the sum")


def test_an_event_has_its_source_line():
    apps.need_lttng()
    source = (harness.SOURCE / "tests/workloads/ust_app.c").read_text(encoding="utf-8")
    report, _ = summary("-u", "work:*", "-u", "lttng_ust_tracef:*", "--", workload("ust_app"),
                        "spans", 1, "tracef", 1)
    for name, call in (("work:end", "(work, end,"), ("lttng_ust_tracef:event", "_tracef(")):
        line = source[:source.index(call)].count("\n") + 1
        found = row(report, "events", name=name)["source"]
        assert found and found.endswith(f"ust_app.c:{line}"), f"{name} is at {found}, not {line}"


@harness.each("profiled_app", "profiled_app_fast")
def test_functions_become_named_spans(program):
    apps.need_lttng()
    report, printed = summary("-u", "lttng_ust_cyg_profile*", "--", workload(program))
    parent, child = map(int, printed.split())
    counts = {(r["pid"], r["name"]): r["count"] for r in report["tables"]["spans"]}
    equal(counts, {(parent, "main"): 1, (parent, "serve"): 20, (parent, "doze"): 40,
                   (child, "doze"): 7})
    doze = row(report, "spans", pid=parent, name="doze")
    assert 40 * MS <= doze["total_ns"] <= row(report, "spans", name="serve")["total_ns"], doze


@harness.timing_dependent
def test_a_span_between_kernel_tracepoints():
    harness.need_root()
    begin, end = "syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep"
    report, _ = summary(*EXACT, "-e", begin, "-e", end, f"--span={begin},{end}", "--", "sleep", "0.2")
    span = row(report, "spans", comm="sleep")
    equal(span["count"], 1)
    assert span["total_ns"] >= span["sleep_ns"] >= 150 * MS, span


apps.isolate()
harness.main()
