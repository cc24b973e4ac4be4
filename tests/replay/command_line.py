"""Wrong calls, --help, and the tables and keys that scripts rely on."""
import harness
from harness import each, equal, run

FIGURES = """run_ns user_ns system_ns interrupted_ns wait_ns throttled_ns sleep_ns blocked_ns
    unknown_ns reclaim_ns switches preemptions migrations syscalls latency_count latency_p50_ns
    latency_p99_ns latency_max_ns read_bytes write_bytes disk_read_bytes disk_write_bytes perf"""
PROMISED = {
    "threads": "tid pid comm exited " + FIGURES,
    "processes": "pid ppid comm threads " + FIGURES,
    "commands": "comm processes " + FIGURES,
    "cgroups": "cgroup " + FIGURES,
    "cpus": "cpu tid comm user_ns system_ns irq_ns softirq_ns idle_ns unknown_ns steal_ns switches"
            " latency_max_ns",
    "syscalls": "pid comm name calls errors total_ns p99_ns max_ns",
    "irqs": "kind number name count total_ns max_ns",
    "waits": "tid comm reason by_tid by count total_ns",
    "stalls": "tid comm kind start_ns duration_ns ongoing cpu culprits chain frames root",
    "findings": "kind tid text pid start_ns duration_ns ongoing victims cause_tid cause_pid function"
                " hint",
    "files": "pid comm kind path read_bytes write_bytes reads writes total_ns max_ns",
    "disks": "device reads writes flushes read_bytes write_bytes in_flight queue_p99_ns"
             " latency_p50_ns latency_p99_ns latency_max_ns",
    "counters": "pid comm provider name value delta rate exited",
    "events": "pid comm name count rate last",
    "spans": "pid comm name count total_ns p50_ns p99_ns max_ns run_ns wait_ns sleep_ns blocked_ns",
    "errors": "pid comm name errno count path",
    "exits": "pid ppid comm cmdline status signal killed_by_pid start_ns duration_ns run_ns",
    "locks": "pid comm address kind waits total_ns max_ns holder_tid holder holder_function"
             " waiter_function",
    "longest": "pid cmdline duration_ns alone_ns",
    "memory": "total_bytes available_bytes cache_bytes dirty_bytes swap_used_bytes major_faults"
              " stalled_ns",
    "peers": "pid comm role address peer_pid peer_comm connections read_bytes write_bytes"
             " slow_replies reply_max_ns unread_max_ns connect_max_ns retransmits drops",
}


@each(
    ("--frobnicate", "--frobnicate"), ("--source=ftrace", "auto, bpf, perf"), ("--delay=soon", "250ms"),
    ("--delay=0", "'0'"), ("--delay=-1", "'-1'"), ("--iterations=0", "from 1 up"), ("--limit=x", "'x'"),
    ("--buffer-size=3", "64K"), ("--buffer-size=9Z", "'9Z'"), ("--max-overhead=101", "0 to 100"),
    ("--pid=1,x", "'1,x'"), ("--pid=2147483647", "no process"), ("--span=a", "two event names"),
    ("--trigger=1s", "--record"), ("--dump --summary", "--summary"), ("one two", "put -- before"),
    ("--", "must follow"), ("--comm=", "needs a value"), ("--delay", "missing argument"),
    ("-u a:b trace", "live capture"),
)
def test_a_wrong_call_is_status_2_and_says_why(case):
    done = run(*case[0].split(), status=2)
    assert done.stderr.startswith("tracetop: ") and case[1] in done.stderr and not done.stdout, done.stderr


def test_help_fits_80_columns_and_version_has_one():
    text = run("--help").stdout
    assert "--max-overhead=PERCENT" in text and max(map(len, text.splitlines())) <= 80
    assert run("--version").stdout.split()[1][0].isdigit()


def test_help_groups_the_options_by_task():
    groups = {group.splitlines()[0]: group for group in run("--help").stdout.split("\n\n")}
    assert "--cgroup=" in groups["Choosing processes:"] and "--from=" in groups["Looking back:"]
    assert not any(heading.startswith(" ") for heading in groups), list(groups)


def test_a_command_that_cannot_run_is_named():
    assert "no-such-program" in run("--", "no-such-program", status=1).stderr


@harness.each(("--format=xml", "'xml'", "text, csv, json, prometheus"),
              ("--table=threads,nope", "'nope'", "threads, processes, commands"),
              ("--table=cpus --sort=calls", "'calls'", "idle_ns"),
              ("--format=csv --table=all", "'all'", "one table"),
              ("--format=prometheus --table=waits", "'waits'", "commands, cgroups, cpus"))
def test_a_wrong_call_names_the_value_and_the_valid_ones(case):
    done = run(*case[0].split(), status=2)
    assert done.stderr.startswith("tracetop: "), done.stderr
    assert case[1] in done.stderr and case[2] in done.stderr, done.stderr
    equal(done.stdout, "")


def test_an_unknown_counter_is_a_wrong_call():
    message = run("--summary", "--perf-counter=bogons", "--", "true", status=2).stderr
    assert "'bogons'" in message and "page-faults" in message and "cycles" in message, message


@each("sched_switch", "sched:", ":x", "a:b:c", "../x:y", "!sched:*")
def test_a_malformed_pattern_is_a_wrong_call(pattern):
    assert "--event" in run("--summary", "-e", pattern, "--", "true", status=2).stderr


def test_every_table_has_its_promised_keys_in_json_and_csv():
    report, _ = harness.summary(harness.RECORDING)
    equal(list(report["tables"]), list(PROMISED))
    equal((report["schema"], report["cumulative"]), (1, True))
    for table, keys in PROMISED.items():
        heading = run("-f", "csv", "-T", table, harness.RECORDING).stdout.splitlines()[0].split(",")
        equal(len(set(heading)), len(heading), f"the distinct headings of {table}")
        equal(set(keys.split()) - set(heading), set(), f"what {table} lacks")
        for row in report["tables"][table]:
            equal(list(row), heading[:-3], f"the keys of {table}")


harness.main()
