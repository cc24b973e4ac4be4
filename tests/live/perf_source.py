"""What is peculiar to the perf source. The other live tests run on it too."""
import json
import pathlib

import apps
import harness
from harness import MS, TRACETOP, equal, main, need_root, row, run, scratch, workload
from kernel import EXACT, length_ns, watching

LOADS = workload("perf_loads")


def test_a_reused_fd_never_gets_the_wrong_path():
    def moved(key, **keys):
        return sum(file[key] for file in observer.rows("files", pid=load.pid, **keys))

    rounds, said = 100, len("waiting\n")
    with scratch() as folder, watching("perf", *EXACT, tables="files") as observer, \
            apps.waiting(LOADS, "files", folder, rounds) as load:
        # A file that stays open until its write is reported must be named.
        observer.until(lambda _: moved("write_bytes") == rounds * 1001 + 1 + said, "every byte")
        apps.resume(load)
        apps.reach_wait(load)
        observer.until(lambda _: moved("write_bytes") == (rounds + 1) * 1001 + 2 * said, "the rest")
    for name, size in ("one", 1), ("thousand", 1000):
        path = str(folder / name)
        assert moved("writes", path=path) >= 1, f"{name} was never named"
        equal(moved("write_bytes", path=path), moved("writes", path=path) * size, f"bytes of {name}")


def family(pid):
    """The name and state of a process and of each of its descendants."""
    name, _, rest = pathlib.Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(") ")
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [(name, rest[0]), *(member for child in children for member in family(child))]


@harness.slow
@harness.each("--mount-proc", "--fork")
def test_in_a_pid_namespace_a_sleeper_and_its_later_self_are_one_row(option):
    need_root()
    script = f"""
        sleep 600 & echo $!
        mkfifo gate
        sh -c 'read line <gate; exec sleep 0.2' & echo $!
        echo waiting; read line
        '{TRACETOP}' --source=perf {' '.join(EXACT)} --summary -a -f json -T threads -o out \
            -- sh -c "echo >gate; while kill -0 $! 2>&-; do sleep 0.05; done; sleep 0.05"
    """
    asleep = [("sh", "S"), ("sh", "S"), ("sleep", "S"), ("unshare", "S")]
    with scratch() as folder:
        with apps.waiting("unshare", "-pf", "--kill-child", option, "sh", "-ec", script,
                          cwd=folder) as shell:
            harness.wait_for(lambda: sorted(family(shell.pid)) == asleep, "all to sleep")
            apps.resume(shell)
            equal(shell.wait(60), 0, "the exit status")
        report = json.loads((folder / "out").read_text())
    idle, waking = map(int, shell.printed)
    harness.near(row(report, "threads", tid=idle)["sleep_ns"], length_ns(report), MS, "the idle one's sleep")
    # A shell that slept for 100 ms of the capture before its exec has a row of its own.
    woken, = (found for found in harness.rows(report, "threads", tid=waking)
              if found["comm"] != "sh" or not found["exited"])
    equal((woken["comm"], woken["pid"], woken["exited"]), ("sleep", waking, True), "the woken one")
    assert woken["run_ns"] > 0, woken
    assert sum(woken[part] for part in ("sleep_ns", "wait_ns", "unknown_ns")) > 200 * MS, woken


@harness.slow
def test_command_keeps_its_limit_on_open_files():
    need_root()
    done = run("--source=perf", "--summary", "-o", "/dev/null", "--", "sh", "-c", "ulimit -Sn",
               prefix=("prlimit", "--nofile=48:"))
    equal(done.stdout.strip(), "48", "the limit")


main()
