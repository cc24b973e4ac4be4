"""Who is who on the real kernel: reused ids, exec, selection and pid namespaces."""
import json
import os
import shutil
import subprocess

import harness
from harness import each, equal, row, rows
from kernel import LOAD, SOURCES, observe

UNSHARE = ("unshare", "-pf", "--mount-proc")


@each(*SOURCES)
def test_a_reused_tid_is_two_rows(source):
    report, truth = observe(source, LOAD, "reuse-tid")
    equal(sorted(t["comm"] for t in rows(report, "threads", tid=truth["tid"])), ["again", "first"])


@each(*SOURCES)
def test_a_second_thread_that_execs_takes_its_leaders_tid(source):
    harness.need_root()
    reports, printed = harness.reports(f"--source={source}", "-T", "threads,processes", "-d", "300ms",
                                       "--", LOAD, "thread-exec", 1.2)
    pid = json.loads(printed)["pid"]
    live = row(reports[2], "threads")
    equal((live["tid"], live["pid"], live["comm"], live["exited"]), (pid, pid, "sleep", False))
    equal(row(reports[2], "processes")["comm"], "sleep")
    equal(row(reports[-1], "threads")["exited"], True)


@each(*SOURCES)
def test_thousands_of_true_are_all_counted(source):
    true = shutil.which("true")
    report, _ = observe(source, "sh", "-c", f"for i in $(seq 3000); do {true}; done")
    equal(row(report, "commands", comm="true")["processes"], 3000)
    assert all(process["pid"] > 0 for process in rows(report, "processes", comm="true"))
    equal(sum(r["calls"] for r in rows(report, "syscalls", comm="true", name="exit_group")), 3000)


@each(*SOURCES)
def test_pid_selects_descendants_old_and_new(source):
    harness.need_root()
    script = "sleep 30 & echo $!; while sleep 0.05; do :; done"
    with harness.started("sh", "-c", script) as shell, harness.started("sleep", 30) as outsider:
        old = int(shell.stdout.readline())
        try:
            report, _ = harness.summary(f"--source={source}", "-p", shell.pid, "-n", 1)
        finally:
            os.kill(old, 9)
    processes = report["tables"]["processes"]
    assert {shell.pid, old} <= {p["pid"] for p in processes} and len(processes) > 3
    assert all(shell.pid in (p["pid"], p["ppid"]) and p["pid"] != outsider.pid for p in processes)


def test_comm_selects_by_glob_and_all_lifts_the_command():
    report, _ = observe("bpf", LOAD, "churn", 3, 100, options=("--comm=bl?p",))
    equal([p["comm"] for p in report["tables"]["processes"]], ["blip"] * 3)
    report, _ = observe("bpf", "true", options=("--all",))
    row(report, "processes", pid=os.getpid())


def test_the_cgroup_is_the_one_that_proc_names():
    with open("/proc/self/cgroup", encoding="utf-8") as lines:
        own = next((line[3:].strip() for line in lines if line.startswith("0::")), "/")
    report, _ = observe("bpf", "true")
    equal(row(report, "cgroups")["cgroup"], own)
    report, _ = observe("bpf", "true", options=("--cgroup=/no/such/cgroup",))
    equal(report["tables"]["processes"], [])


@each(*SOURCES)
def test_ids_in_a_pid_namespace_are_its_own(source):
    report, truth = observe(source, LOAD, "contend", 300, prefix=UNSHARE)
    for name in ("in-user", "sleeper"):
        assert truth[name]["tid"] < 100
        thread = row(report, "threads", comm=name)
        equal((thread["tid"], thread["switches"]), (truth[name]["tid"], truth[name]["switches"]))


@each(*SOURCES)
def test_pid_in_a_namespace_and_outsiders_without_ids(source):
    harness.need_root()
    script = f'"$1" spin 1500 >/dev/null & echo $!; exec "$0" --source={source} --summary -f json -n 1 '

    def inside(options):
        done = subprocess.run([*UNSHARE, "sh", "-c", script + options, harness.TRACETOP, LOAD],
                              capture_output=True, text=True, check=True, timeout=60)
        pid, report = done.stdout.splitlines()
        return int(pid), json.loads(report)

    pid, report = inside("-p $!")
    process = row(report, "processes")
    equal((process["pid"], process["comm"]), (pid, "spinner"))
    with harness.started(LOAD, "contend", 4000):
        _, report = inside("-T threads")
    equal({t["tid"] for t in rows(report, "threads", comm="sleeper")}, {None})


def test_two_containers_with_a_pid_1_each_stay_apart():
    inner = " ".join((*UNSHARE, LOAD, "calls"))
    report, _ = observe("bpf", "sh", "-c", f"{inner} 111 0 & {inner} 222 0; wait")
    calls = rows(report, "syscalls", comm="load", name="getppid")
    equal(sorted(call["calls"] for call in calls), [111, 222])
    assert len({call["pid"] for call in calls} - {1, None}) == 2


harness.main()
