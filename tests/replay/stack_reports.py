"""Stacks and functions in every format, from a recording of a made-up machine."""
import csv
import gzip
import io

import ctf_writer
import harness
import profiles
import terminal
from ctf_scenario import Dialect, Scenario
from harness import MS, S, equal


def test_json_has_each_stack_with_its_frames():
    with profiles.made_up_recording() as recording:
        (report,), _ = harness.reports("--summary", "-T", "stacks,functions,processes", recording)
    stack = harness.row(report, "stacks", function="flush")
    equal([stack[key] for key in ("pid", "comm", "kind", "total_ns", "count")],
          [812, "indexer", "cpu", 200 * MS, 20])
    equal([(frame["function"], frame["binary"], frame["kernel"]) for frame in stack["frames"]],
          [("vfs_write", "[kernel]", True), ("__x64_sys_write", "[kernel]", True),
           ("write", "libc.so.6", False), ("flush", "/usr/bin/app", False),
           ("main", "/usr/bin/app", False)])
    equal(harness.row(report, "stacks", function="take_job", kind="sleep")["total_ns"], 3 * S)
    asleep = harness.row(report, "stacks", function="event_loop")
    equal((asleep["where"], asleep["max_ns"], stack["max_ns"]), ("__x64_sys_epoll_wait", 3 * S, None))
    equal(harness.row(report, "stacks", pid=950, kind="cpu")["truncated"], True)
    tokenize = harness.row(report, "functions", function="tokenize")
    equal([tokenize[key] for key in ("self_ns", "total_ns", "sleep_ns")], [1200 * MS, 1400 * MS, 0])
    equal(harness.row(report, "functions", function="event_loop")["sleep_ns"], 3 * S)
    indexer = harness.row(report, "processes", pid=812)
    equal(indexer["hot_function"], "tokenize")
    equal(sum(row["self_ns"] for row in harness.rows(report, "functions", pid=812)),
          indexer["run_ns"])


def test_each_interval_has_its_own_stacks():
    with profiles.made_up_recording() as recording:
        reports, _ = harness.reports("-T", "stacks", "--stack-kind=cpu", "--limit=1", recording)
    equal([harness.row(report, "stacks")["function"] for report in reports],
          ["tokenize", "tokenize", "compact"])


def test_all_leaves_them_out():
    with profiles.made_up_recording() as recording:
        report, _ = harness.summary(recording)
    equal(report["tables"].keys() & {"stacks", "functions"}, set())


def test_text_csv_and_prometheus():
    with profiles.made_up_recording() as recording:
        text = harness.run("--summary", "-T", "stacks,functions", recording).stdout
        table = harness.run("--summary", "-T", "functions", "-f", "csv", recording).stdout
        series = harness.run("--summary", "-T", "functions", "-f", "prometheus", recording).stdout
    assert "memcpy < tokenize < add_document < main\n" in text and "\033" not in text, text
    first = next(csv.DictReader(io.StringIO(table)))
    equal((first["function"], int(first["self_ns"])), ("tokenize", 1200 * MS))
    assert 'function_self_seconds_total{command="indexer",function="tokenize"} 1.2\n' in series, series


def test_folded():
    with profiles.made_up_recording() as recording:
        cpu, asleep, both, selected = (
            profiles.folded(harness.run("-f", "folded", *options, recording).stdout)
            for options in ([], ["--stack-kind=sleep"], ["--stack-kind=all"], ["--comm=a;b*"]))
    equal(cpu["indexer;main;add_document;tokenize"], 1200000)
    equal(cpu["indexer;main;flush;write;__x64_sys_write_[k];vfs_write_[k]"], 200000)
    equal(sum(cpu.values()), 3100000)
    equal(asleep["web;work;take_job;pthread_cond_wait"], 3000000)
    equal(both["web;[asleep];work;take_job;pthread_cond_wait"], 3000000)
    equal(sum(both.values()), sum(cpu.values()) + sum(asleep.values()))
    equal(selected, {r"a:b\x0a\x1b[2J;[cut short];x:y\x0a\x1b[2J": 100000})


def test_go_reads_pprof():
    with profiles.made_up_recording() as recording, harness.scratch() as folder:
        harness.run("-f", "pprof", "-o", folder / "cpu", recording)
        harness.run("-f", "pprof", "--stack-kind=all", "-o", folder / "all", recording)
        assert b"nanoseconds" in gzip.decompress((folder / "cpu").read_bytes())
        cpu = profiles.pprof_top(folder / "cpu")
        web = profiles.pprof_top(folder / "all", "-tagfocus=comm=web")
    equal((cpu["tokenize"], cpu["main"]), ((1200, 1400), (0, 3000)))
    assert "take_job" not in cpu and "tokenize" not in web
    equal(web["take_job"], (0, 3000))


def test_wrong_calls_are_refused():
    for options, message in [
            (["-f", "folded", "--stack-kind=wall"], "valid ones are cpu, sleep, all"),
            (["-f", "folded", "-T", "threads"], "--format=folded has no table 'threads'"),
            (["-f", "pprof", "--stacks=off"], "needs stacks"),
            (["-f", "json", "--stack-kind=cpu"], "--stack-kind needs --table=stacks")]:
        errors = harness.run(*options, status=2).stderr
        assert message in errors, errors


def test_a_trace_without_stacks_is_no_empty_profile():
    with harness.scratch() as folder:
        scenario = Scenario(Dialect(ctf_writer.lttng()))
        trace = ctf_writer.write(folder, scenario.dialect.style, scenario.events)
        assert "has none" in harness.run("-f", "folded", trace, status=1).stderr


def test_pprof_is_not_written_to_a_terminal():
    with profiles.made_up_recording() as recording, \
            terminal.tracetop("-f", "pprof", recording) as screen:
        screen.wait("is not text; give it a file")
        screen.finish(status=2)


harness.main()
