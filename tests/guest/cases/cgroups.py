"""Quotas, cgroup rows and direct reclaim, against the guest kernel's own counts."""
import contextlib
import pathlib
import tempfile

import guest
import harness
from harness import equal, row, rows

ROOT = pathlib.Path("/sys/fs/cgroup")
SPIN = "i=0; while [ $i -lt {} ]; do i=$((i + 1)); done"


def make_group(name, parent=ROOT):
    (parent / "cgroup.subtree_control").write_text("+cpu")
    return pathlib.Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))


def figure(path, key):
    return int(dict(line.split() for line in path.read_text().splitlines())[key])


@contextlib.contextmanager
def waiting_in(group, script):
    """A shell in the group. Yields its pid, and a command that has it run the script."""
    with harness.scratch() as folder:
        guest.shell(f"mkfifo {folder}/go {folder}/done")
        with harness.started("taskset", "-c", 2, "sh", "-c", f"echo $$ >{group}/cgroup.procs; echo; "
                             f"read x <{folder}/go; {script}; echo >{folder}/done") as shell:
            shell.stdout.readline()
            yield shell.pid, f"echo >{folder}/go; read x <{folder}/done"


@harness.each(*guest.SOURCES)
def test_a_quota_on_the_parent(source):
    """The period is the longest there is, so that a throttle dwarfs any pause of the emulator."""
    parent = make_group("limited")
    child = make_group("child", parent)
    script = ("n=0; while [ $n -lt 3 ]; do " + SPIN.format(50) + "; while read key value; do "
              f"[ $key != nr_throttled ] || n=$value; done <{parent}/cpu.stat; done")
    with waiting_in(child, script) as (pid, run):
        (parent / "cpu.max").write_text("50000 1000000")
        report, _ = guest.summary(source, run, "--all")
    truth_ns = figure(parent / "cpu.stat", "throttled_usec") * 1000
    waits = rows(report, "waits", tid=pid)
    throttled = sum(r["total_ns"] for r in waits if r["reason"] == "throttled")
    blamed = sum(r["total_ns"] for r in waits if r["reason"] in ("cpu", "idle-exit", "irq"))
    assert truth_ns / 2 < throttled < 2 * truth_ns and blamed < throttled, (truth_ns, waits)
    # perf is not told of quotas. It names one where the CPU went idle, and claims no total.
    equal(row(report, "threads", tid=pid)["throttled_ns"], throttled if source == "bpf" else None)
    # Nor can it tell a thread that is woken into a spent quota from one whose CPU is slow to wake.
    stalls = [r for r in rows(report, "stalls", tid=pid, kind="wait") if source == "bpf" or not r["chain"]]
    equal(stalls[0]["culprits"][0]["kind"], "throttled")
    findings = report["tables"]["findings"]
    assert any(f"/{parent.name}" in r["text"] and "quota" in r["text"] for r in findings), findings


@harness.each(*guest.SOURCES)
def test_rows_and_selection(source):
    inside = make_group("inside")
    outside = make_group(inside.name)
    with waiting_in(inside, "dd if=/dev/zero of=/dev/null bs=1 count=500 status=none") as (_, run):
        report, _ = guest.summary(source, run, "--all")
    group = row(report, "cgroups", cgroup=f"/{inside.name}")
    members = rows(report, "processes", cgroup=f"/{inside.name}")
    equal({r["comm"] for r in members}, {"dd", "sh"})
    equal(group["run_ns"], sum(r["run_ns"] for r in members), "the group's run time")
    equal(group["write_bytes"], 501, "dd's bytes and the shell's newline")

    with harness.started("sleep", 600) as member, harness.started("sleep", 600) as stranger:
        (inside / "cgroup.procs").write_text(str(member.pid))
        (outside / "cgroup.procs").write_text(str(stranger.pid))
        report, _ = harness.summary(*guest.options(source), f"--cgroup=/{inside.name}",
                                    "-n", 1, "-d", "200ms")
    equal([r["pid"] for r in report["tables"]["processes"]], [member.pid])


@harness.each(*guest.SOURCES)
def test_direct_reclaim(source):
    """Reads a disk through the page cache, with less memory than the disk."""
    group = make_group("small")
    (ROOT / "cgroup.subtree_control").write_text("+memory")
    (group / "memory.max").write_text("8M")
    report, _ = guest.summary(
        source, f"echo $$ >{group}/cgroup.procs; sleep 0; "
        "dd if=/dev/vda of=/dev/null bs=1M count=24 status=none")
    assert figure(group / "memory.stat", "pgscan_direct") > 0
    reader = row(report, "threads", comm="dd")
    assert 0 < reader["reclaim_ns"] < reader["run_ns"] + reader["wait_ns"] + reader["blocked_ns"], reader
    equal(row(report, "threads", comm="sleep")["reclaim_ns"], 0)
