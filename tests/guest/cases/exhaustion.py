"""A full file system and a cgroup's limit on processes."""
import pathlib
import tempfile

import guest
import harness
from harness import equal, row

ROOT = pathlib.Path("/sys/fs/cgroup")


def test_no_room_and_no_more_processes():
    (ROOT / "cgroup.subtree_control").write_text("+pids")
    group = pathlib.Path(tempfile.mkdtemp(prefix="pids-", dir=ROOT))
    (group / "pids.max").write_text("1")
    with harness.scratch() as folder:
        guest.shell(f"mount -t tmpfs -o size=64k small {folder}")
        try:
            report, _ = guest.summary(
                "bpf", f"exec 2>/dev/null; dd if=/dev/zero of={folder}/log bs=4k || true; "
                f"sh -c 'echo $$ >{group}/cgroup.procs; sleep 0; sleep 0' || true", "--stacks=off")
        finally:
            guest.shell(f"umount {folder}")
    ended = row(report, "exits", comm="dd")
    equal((ended["status"], ended["last_error"]), (1, f"write ENOSPC {folder}/log"))
    refused = row(report, "errors", comm="sh", errno="EAGAIN")
    equal(f"max {refused['failures']}", (group / "pids.events").read_text().strip())
    equal({r["pid"] for r in harness.rows(report, "findings", kind="failing-calls")},
          {ended["pid"], refused["pid"]})
