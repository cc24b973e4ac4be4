"""The probes of a tracetop that has stopped reading."""
import pathlib
import signal
import subprocess

import harness
from kernel import watching

BYTES = 200_000


def test_the_probes_only_count_once_the_ring_is_full():
    """Each syscall is two events. A probe that still walked and sent the path would lose a third."""
    with watching("bpf", "--syscalls=on", "--buffer-size=1M", tables="cpus") as observer:
        status = pathlib.Path(f"/proc/{observer.process.pid}/status")
        observer.process.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: "stopped" in status.read_text(), "tracetop to stop")
        with harness.on_one_cpu(), harness.scratch() as folder:
            for output, count in ("/dev/null", 20_000), (folder / "new", BYTES):
                subprocess.run(["dd", "if=/dev/zero", f"of={output}", "bs=1", f"count={count}",
                                "status=none"], check=True)
        observer.process.send_signal(signal.SIGCONT)
        observer.until(lambda report: report["lost_events"] >= 4 * BYTES, "the loss")
    lost = sum(report["lost_events"] for report in observer.reports)
    assert lost < 5 * BYTES, f"{lost} events were lost for {2 * BYTES} syscalls"


harness.main()
