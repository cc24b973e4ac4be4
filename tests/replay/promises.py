"""What commit 4d19038 accepted and stored still works: its names, settings and recordings."""
import collections
import contextlib
import json
import re
import shutil
import subprocess
import typing

import harness
import terminal
from harness import MS, equal, run

DATA = harness.SOURCE / "tests/data/4d19038"
NAMES = json.loads((DATA / "names.json").read_text())
SPAN = "--span=work:begin,work:end"
# The keys that tell a table's rows apart. Rows are matched by them, since their order may change.
ROW_KEYS = {
    "threads": "tid", "processes": "pid", "commands": "comm", "cgroups": "cgroup", "cpus": "cpu",
    "syscalls": "pid name", "irqs": "kind number name", "waits": "tid reason by_kind by_tid by",
    "stalls": "tid start_ns", "findings": "kind tid", "files": "pid kind path", "disks": "device",
    "counters": "pid provider name", "events": "pid name", "spans": "pid name",
    "behind": "reason by_kind by_tid by", "sleeps": "reason by_kind by_tid by",
    "disk_users": "pid device writeback",
}
PROSE = {("findings", "text")}
# In place of a column's key: the whole row is in only one of the two reports.
ROW = "(row)"
ANY = "(any)"
# Threads of the capture.
SPINNERS = (235, 236)
KILLED_BY_EXIT = 245


class Correction(typing.NamedTuple):
    """Figures that 4d19038 got wrong. `applies` is given the stored row, or else the new one."""
    reason: str
    tables: str
    keys: str
    applies: typing.Callable[[dict], bool] = lambda row: True

    def covers(self, table, key, row):
        return (table in self.tables.split() and (self.keys == ANY or key in self.keys.split())
                and self.applies(row))


def ran_before_exec(row):
    """In the capture, taskset and chrt did real work before they became the two spinners."""
    return (any(row.get(key) in SPINNERS for key in ("pid", "by_tid"))
            or "processes" in row and row.get("comm") in ("taskset", "chrt", "spinner"))


TASK_TABLES = "threads processes commands cgroups"
SLEEP_FIGURES = f"{ROW} count total_ns max_ns share_percent"
CORRECTIONS = [
    Correction("A syscall that is restarted has not failed", "syscalls", "errors",
               lambda row: row["name"] in ("recvmsg", "futex")),
    Correction("The same, in each task's sum", TASK_TABLES, "syscall_errors"),
    Correction("A wait for a signal has a reason of its own", "waits sleeps", SLEEP_FIGURES,
               lambda row: row["reason"] in ("other", "signal")),
    Correction("The same, in a chain of wakers", "stalls", "chain",
               lambda row: any(link["reason"] == "other" for link in row["chain"])),
    Correction("A slow request is blamed on the disk's users or the disk, not on who reported its end",
               "stalls", "behind culprits device", lambda row: row["reason"] == "disk"),
    Correction("Work before an execve belongs to the program that did it, in a row of its own",
               "threads processes commands syscalls waits stalls files behind sleeps", ANY,
               ran_before_exec),
    Correction("The same adds to the count of tasks", "cgroups", "processes threads"),
    Correction("The same splits the wait behind one real-time thread, which was chrt's too",
               "findings", ROW, lambda row: row["kind"] == "rt-starvation"),
    Correction("Long waits are one finding for each root cause, and no longer for each victim",
               "findings", ROW, lambda row: row["kind"] == "long-wait"),
    Correction("Repeated failures of a syscall are a new kind of finding",
               "findings", ROW, lambda row: row["kind"] == "failing-calls"),
    Correction("Culprits are summed by command before the first is named", TASK_TABLES,
               "behind behind_ns"),
    Correction("The same, in a wait's stall", "stalls", "behind", lambda row: row["kind"] == "wait"),
    Correction("Culprits that a stall has no room for are summed by command", "stalls", "culprits",
               lambda row: row["kind"] == "wait" and len(row["culprits"]) >= 8),
    Correction("A sleep that timed out or got a signal was not woken by a timer or the sender",
               "waits sleeps", ROW, lambda row: row["reason"] in ("futex", "poll", "network")),
    Correction("The same, in a stall", "stalls", "woken_by chain",
               lambda row: row["tid"] == KILLED_BY_EXIT
               or any(link["comm"] == "local_timer" for link in row["chain"])),
    Correction("A wait that migrated has the CPU that it waited for longest", "stalls", "cpu",
               lambda row: row["kind"] == "wait"),
]


@contextlib.contextmanager
def unpacked(name):
    """The path of a stored recording, and the report that 4d19038 gave of it."""
    with harness.scratch() as folder:
        subprocess.run(["tar", "-xf", DATA / f"{name}.tar.xz", "-C", folder], check=True)
        yield folder / name, json.loads((folder / f"{name}.json").read_text())


def is_kept(old, new):
    """Whether a JSON value is unchanged, but for keys that were added to its objects."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and is_kept(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_kept, old, new))
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def by_identity(table, rows):
    seen, found = collections.Counter(), {}
    for row in rows:
        identity = tuple(row[key] for key in ROW_KEYS[table].split())
        found[identity + (seen[identity],)] = row
        seen[identity] += 1
    return found


def differences(table, old_rows, new_rows):
    """Yields the key, the row and a description of each difference."""
    old, new = by_identity(table, old_rows), by_identity(table, new_rows)
    for identity in new.keys() - old.keys():
        yield ROW, new[identity], f"{identity} is new"
    for identity, row in old.items():
        if identity not in new:
            yield ROW, row, f"{identity} is gone"
            continue
        for key, value in row.items():
            assert key in new[identity], f"{table} has lost the key {key}"
            if (table, key) not in PROSE and not is_kept(value, new[identity][key]):
                yield key, row, f"{identity} had {value!r} and has {new[identity][key]!r}"


def test_the_recordings_give_the_stored_figures():
    unexplained, used = collections.defaultdict(list), set()
    for name in "capture", "converted":
        with unpacked(name) as (recording, old):
            (new,), _ = harness.reports("--summary", "-T", ",".join(old["tables"]), SPAN, recording)
        for table, rows in old.pop("tables").items():
            for key, row, text in differences(table, rows, new["tables"][table]):
                reasons = {c.reason for c in CORRECTIONS if c.covers(table, key, row)}
                used |= reasons
                if not reasons:
                    unexplained[f"{name}: {table}.{key}"].append(text)
        for key, value in old.items():
            equal(new[key], value, f"{name}'s {key}")
    assert not unexplained, "changed, and not listed in CORRECTIONS:\n" + "\n".join(
        f"{where}, {len(texts)} times: {texts[0]}" for where, texts in unexplained.items())
    equal({c.reason for c in CORRECTIONS} - used, set(), "the corrections that change nothing")


def test_the_rows_that_an_execve_splits_add_up_to_the_stored_one():
    with unpacked("capture") as (recording, old):
        new, _ = harness.summary(recording)
    for tid in SPINNERS:
        for key in "run_ns", "wait_ns", "blocked_ns", "switches", "syscalls", "read_bytes":
            equal(sum(row[key] for row in harness.rows(new, "threads", tid=tid)),
                  harness.row(old, "threads", tid=tid)[key], f"{tid}'s {key}")


def test_every_option_is_accepted():
    run("--no-such-option", "--version", status=2)
    with harness.scratch() as folder:
        for option in NAMES["options"]:
            run(*option.split(), "--version", cwd=folder)


def test_every_table_keeps_its_sort_keys_and_csv_columns():
    recording = harness.SOURCE / "tests/data/recording-1"
    for table, stored in NAMES["tables"].items():
        refusal = run("-b", "-T", table, "--sort=?", recording, status=2).stderr
        keys = refusal.strip().partition("the valid ones are ")[2].split(", ")
        equal(set(stored["sort"].split()) - set(keys), set(), f"the lost sort keys of {table}")
    with unpacked("capture") as (recording, _):
        for table, stored in NAMES["tables"].items():
            heading = run("--summary", "-f", "csv", "-T", table, recording).stdout.splitlines()[0]
            now, before = heading.split(","), stored["csv"].split()
            # New columns go before the report's last three, so that none of the others moves.
            equal(now[:len(before) - 3] + now[-3:], before, f"{table} as CSV")


def test_every_metric_keeps_its_type_and_labels():
    with unpacked("capture") as (recording, _):
        text = run("--summary", "-f", "prometheus", SPAN, recording).stdout
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", text, re.M))
    for name, stored in NAMES["metrics"].items():
        series = re.search(rf"^{name}(?:_bucket)?(?:{{(.*)}})? ", text, re.M)
        assert series, f"{name} is gone"
        labels = re.findall(r'(\w+)="(?:[^"\\]|\\.)*"', series[1] or "")
        equal([types[name], *labels], stored.split(), name)


def test_the_settings_have_the_same_effect_on_reports():
    with unpacked("capture") as (recording, _):
        reports, _ = harness.reports(f"--config={DATA / 'settings.conf'}", "-T", "spans", recording)
    equal({r["end_ns"] - r["start_ns"] for r in reports[1:-1]}, {250 * MS}, "the interval")
    equal(sum(row["count"] for r in reports for row in r["tables"]["spans"]), 4, "the spans")


def test_the_settings_have_the_same_effect_on_the_screen():
    with unpacked("capture") as (recording, _):
        config = shutil.copy(DATA / "settings.conf", recording.parent)
        with terminal.tracetop(f"--config={config}", recording, size=(160, 24)) as screen:
            screen.wait("CUMULATIVE")
            for key, heading in ("1", "WAIT%▲.* MIGR "), ("2", " FOR▼"), ("4", " ERRORS▲"):
                screen.keys(key)
                screen.wait(heading)
            screen.quit()


def test_the_settings_know_every_list_and_column():
    """A wrong column shows that the group is read, and the refusal names the right ones."""
    command = f"'{harness.TRACETOP}' --config=config '{DATA.parent}/recording-1'"
    for name, columns in NAMES["lists"].items():
        with harness.scratch() as folder:
            (folder / "config").write_text(f"[{name}]\nsort=nonsense\n")
            done = subprocess.run(["env", "TERM=vt100", "script", "-qec", command, "/dev/null"],
                                  cwd=folder, stdin=subprocess.DEVNULL, capture_output=True,
                                  text=True, timeout=60, check=False)
        equal(done.returncode, 2, f"the exit status for [{name}] ({done.stdout})")
        known = done.stdout.strip().partition("it has ")[2].split(", ")
        equal(set(columns.split()) - set(known), set(), f"the lost columns of [{name}]")


harness.main()
