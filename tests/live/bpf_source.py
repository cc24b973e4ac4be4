"""What only the BPF source does: its cache of paths, the names that it reads, and its workers."""
import os
import pathlib
import signal
import time

import harness
from harness import equal, row, rows
from kernel import observe, watching

PATH_CHANGES = harness.workload("path_changes")


def test_a_renamed_folder_renames_the_open_files_below_it():
    with harness.scratch() as folder:
        report, _ = observe("bpf", PATH_CHANGES, "under-renamed-folders", cwd=folder)
    written = {file["path"]: file["write_bytes"] for file in rows(report, "files") if file["writes"]}
    equal(written, {f"{folder}/outer/inner/kept": 1, f"{folder}/other/inner/kept": 2,
                    f"{folder}/inner/kept": 3})


def test_a_rename_does_not_send_other_paths_again():
    """A recording has the path once for each time that the probes sent it."""
    writes = 500
    with harness.scratch() as folder:
        report, _ = observe("bpf", PATH_CHANGES, "beside-renames", writes, cwd=folder,
                            options=("--max-overhead=100", f"--record={folder}/recording"))
        path = f"{folder}/outer/inner/kept"
        sent = sum(file.read_bytes().count(path.encode())
                   for file in (folder / "recording").rglob("*") if file.is_file())
    equal(row(report, "files", path=path)["writes"], writes)
    assert 1 <= sent < writes / 10, f"the path was sent {sent} times"


def test_irqs_and_disks_have_the_names_of_sysfs():
    harness.need_root()
    with harness.scratch("/var/tmp") as folder:
        report, _ = harness.summary("--source=bpf", "--all", "--", "dd", "if=/dev/zero",
                                    f"of={folder}/data", "bs=4K", "count=4", "conv=fsync")
    irqs, disks = rows(report, "irqs", kind="hard"), rows(report, "disks")
    assert irqs and disks, "writing to /var/tmp reached no disk"
    for irq in irqs:
        equal(irq["name"], pathlib.Path(f"/sys/kernel/irq/{irq['number']}/actions").read_text().strip())
    assert {disk["device"] for disk in disks} <= set(os.listdir("/sys/block")), disks


def test_a_pause_is_no_overhead():
    """The intervals of the pause all end at once, and tracetop used no CPU in them."""
    with watching("bpf", "-d", "200ms", tables="cpus") as observer:
        observer.process.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: "stopped" in pathlib.Path(f"/proc/{observer.process.pid}/status").read_text(),
                         "tracetop to stop")
        start_ns = time.monotonic_ns()
        time.sleep(1)
        end_ns = time.monotonic_ns()
        observer.process.send_signal(signal.SIGCONT)
        observer.until(lambda report: report["end_ns"] > end_ns, "the end of the pause")
    paused = [report["overhead_percent"] for report in observer.reports
              if start_ns < report["start_ns"] and report["end_ns"] < end_ns]
    assert len(paused) >= 3 and max(paused) < 75, paused


harness.main()
