"""What is peculiar to the perf source. The other live tests run on it too."""
import json

from harness import (MS, TRACETOP, equal, main, near, need_root, row, rows, run, scratch, summary,
                     workload)
import harness

LOADS = workload("perf_loads")


def test_a_reused_fd_never_gets_the_wrong_path():
    need_root()
    with scratch() as folder:
        report, _ = summary("--source=perf", "--max-overhead=100", "--", LOADS, "files", folder, 200)
    equal(report["lost_events"], 0, "loss")
    for name, size in ("one", 1), ("thousand", 1000), ("kept", 7):
        for file in rows(report, "files", path=str(folder / name)):
            equal(file["write_bytes"], file["writes"] * size, f"bytes of {name}")
    equal(row(report, "files", path=str(folder / "kept"))["writes"], 1, "writes")
    equal(row(report, "processes", comm="perf_loads")["write_bytes"], 200 * 1001 + 7, "all bytes")


@harness.each("--mount-proc", "--fork")
def test_in_a_pid_namespace_a_sleeper_and_its_later_self_are_one_row(option):
    need_root()
    script = f"""
        sleep 600 & echo $!
        mkfifo gate
        sh -c 'read line <gate; exec sleep 0.2' & echo $!
        sleep 0.2
        '{TRACETOP}' --source=perf --summary -a -f json -T threads -o out \
            -- sh -c 'sleep 0.3; echo >gate; sleep 0.5'
    """
    with scratch() as folder:
        with harness.started("unshare", "-pf", "--kill-child", option, "sh", "-ec", script,
                             cwd=folder) as shell:
            resting, waking = map(int, shell.communicate(timeout=60)[0].split())
        report = json.loads((folder / "out").read_text())
    near(row(report, "threads", tid=resting)["sleep_ns"], report["end_ns"] - report["start_ns"],
         MS, "the rest")
    woken = row(report, "threads", tid=waking)
    equal((woken["comm"], woken["pid"], woken["exited"]), ("sleep", waking, True), "the woken one")
    assert woken["sleep_ns"] > 450 * MS and woken["run_ns"] > 0, woken


def test_command_keeps_its_limit_on_open_files():
    need_root()
    done = run("--source=perf", "--summary", "-o", "/dev/null", "--", "sh", "-c", "ulimit -Sn",
               prefix=("prlimit", "--nofile=48:"))
    equal(done.stdout.strip(), "48", "the limit")


main()
