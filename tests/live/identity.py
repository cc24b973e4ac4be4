"""Who is who on the real kernel: reused ids, exec, selection and pid namespaces."""
import json
import os
import shutil
import subprocess

import apps
import harness
from harness import equal, row, rows
from kernel import EXACT, LOAD, each_source, observe, watching

UNSHARE = ("unshare", "-pf", "--mount-proc")


@each_source
def test_a_reused_tid_is_two_rows(source):
    report, truth = observe(source, LOAD, "reuse-tid")
    equal(sorted(t["comm"] for t in rows(report, "threads", tid=truth["tid"])), ["again", "first"])


@each_source
def test_a_second_thread_that_execs_takes_its_leaders_tid(source):
    with watching(source, *EXACT, tables="threads,processes") as observer, \
            harness.started(LOAD, "thread-exec", 60) as load:
        observer.until_row("threads", pid=load.pid, comm="sleep")
        report = observer.until(lambda report: report, "the interval after the exec")
        live = row(report, "threads", pid=load.pid)
        equal((live["tid"], live["comm"], live["exited"]), (load.pid, "sleep", False))
        equal(row(report, "processes", pid=load.pid)["comm"], "sleep")
        load.kill()
        observer.until_row("threads", tid=load.pid, comm="sleep", exited=True)


@harness.slow
@each_source
def test_thousands_of_true_are_all_counted(source):
    true = shutil.which("true")
    report, _ = observe(source, "sh", "-c", f"for i in $(seq 3000); do {true}; done")
    equal(row(report, "commands", comm="true")["processes"], 3000)
    assert all(process["pid"] > 0 for process in rows(report, "processes", comm="true"))
    equal(sum(r["calls"] for r in rows(report, "syscalls", comm="true", name="exit_group")), 3000)


@each_source
def test_pid_selects_descendants_old_and_new(source):
    harness.need_root()
    script = "tail --pid=$$ -f /dev/null & echo $!; echo waiting; read line; /bin/true; /bin/true; echo waiting"
    with apps.waiting("sh", "-c", script) as shell, \
            apps.observing(f"--source={source}", *EXACT, "-p", shell.pid, tables="processes") as observer:
        subprocess.run(["true"], check=True)
        apps.resume(shell)
        apps.reach_wait(shell)
    names = {process["pid"]: process["comm"] for process in observer.rows("processes")}
    equal(sorted(names.values()), ["sh", "tail", "true", "true"])
    equal((names[shell.pid], names[int(shell.printed[0])]), ("sh", "tail"))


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


@harness.timing_dependent
@each_source
def test_ids_in_a_pid_namespace_are_its_own(source):
    report, truth = observe(source, LOAD, "contend", 200, prefix=UNSHARE)
    for name in ("in-user", "sleeper"):
        assert truth[name]["tid"] < 100
        thread = row(report, "threads", comm=name)
        equal((thread["tid"], thread["switches"]), (truth[name]["tid"], truth[name]["switches"]))


@each_source
def test_pid_in_a_namespace_and_outsiders_without_ids(source):
    harness.need_root()
    # The spinner ends with its namespace.
    script = f"""exec 3< <(exec "$1" spin 60000); read -u 3; echo $!
        exec "$0" --source={source} --summary -f json -d 300ms -n 1 """

    def inside(options):
        done = subprocess.run([*UNSHARE, "bash", "-c", script + options, harness.TRACETOP, LOAD],
                              capture_output=True, text=True, check=True, timeout=60)
        pid, report = done.stdout.splitlines()
        return int(pid), json.loads(report)

    pid, report = inside("-p $!")
    process = row(report, "processes")
    equal((process["pid"], process["comm"]), (pid, "spinner"))
    with harness.started(LOAD, "contend", 60000):
        _, report = inside("-T threads")
    equal({t["tid"] for t in rows(report, "threads", comm="sleeper")}, {None})


def test_two_containers_with_a_pid_1_each_stay_apart():
    inner = " ".join((*UNSHARE, LOAD, "calls"))
    report, _ = observe("bpf", "sh", "-c", f"{inner} 111 0 & {inner} 222 0; wait")
    calls = rows(report, "syscalls", comm="load", name="getppid")
    equal(sorted(call["calls"] for call in calls), [111, 222])
    assert len({call["pid"] for call in calls} - {1, None}) == 2


harness.main()
