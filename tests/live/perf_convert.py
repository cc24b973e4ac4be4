"""A trace that perf recorded on this kernel and converted to CTF."""
import re
import subprocess

import harness
from harness import equal, near, row
from traces import read


def test_what_perf_converts():
    harness.need_root()
    harness.need_programs("perf")
    with harness.scratch() as folder:
        # perf mounts tracefs if need be, so it gets mounts of its own.
        made = subprocess.run(
            ["unshare", "-m", "sh", "-ec", """
             perf record -q -N -m 8M -o data -e raw_syscalls:sys_enter,raw_syscalls:sys_exit \\
                 -e sched:sched_switch -- dd if=/dev/zero of=/dev/null bs=100 count=700
             perf data convert -i data --to-ctf ctf"""], cwd=folder, capture_output=True, text=True,
            check=False)
        if made.returncode:
            raise harness.Skip("perf cannot record or convert here")
        report, _ = read(folder / "ctf")
        assert "perf data convert" in harness.run(folder / "data", status=1).stderr
    equal(report["events"], int(re.search(r"\((\d+) samples\)", made.stderr)[1]))
    near(row(report, "syscalls", name="write")["calls"], 703, 3, "dd's writes")
    equal(row(report, "files", path="(unknown fd 1)")["write_bytes"], 70000)


harness.main()
