"""A user who has some capabilities and is not root."""
import contextlib
import pathlib
import shutil

import apps
import guest
import harness
from harness import equal, row

PARANOID = pathlib.Path("/proc/sys/kernel/perf_event_paranoid")
DD = ("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100", "status=none")


def run_with(capabilities, source, status=0):
    granted = ",".join(f"+{name}" for name in capabilities)
    return harness.run(*guest.options(source), "--summary", "-f", "json", *DD, status=status, cwd="/",
                       program=shutil.copy(harness.TRACETOP, "/tmp"),
                       prefix=(*apps.NOBODY, f"--inh-caps={granted}", f"--ambient-caps={granted}"))


def check_capture(done, source):
    report = harness.parse_report(done.stdout)
    equal((report["source"], row(report, "processes", comm="dd")["write_bytes"]), (source, 100))


@contextlib.contextmanager
def readable_tracefs(paranoid):
    before = PARANOID.read_text()
    PARANOID.write_text(str(paranoid))
    guest.shell("mount -t tracefs -o gid=65534,mode=750 none /sys/kernel/tracing; "
                "mount -o remount,gid=65534,mode=750 /sys/kernel/tracing")
    try:
        yield
    finally:
        guest.shell("umount /sys/kernel/tracing")
        PARANOID.write_text(before)


def test_bpf_needs_only_cap_bpf_and_cap_perfmon():
    check_capture(run_with(("bpf", "perfmon"), "bpf"), "bpf")


def test_perf_needs_only_cap_perfmon():
    with readable_tracefs(paranoid=2):
        check_capture(run_with(("perfmon",), "perf"), "perf")


def test_the_advice_under_perf_event_paranoid_3():
    """At that level Debian's kernel demands CAP_SYS_ADMIN, so CAP_PERFMON is no advice."""
    with readable_tracefs(paranoid=3):
        advice = run_with(("perfmon",), "perf", status=1).stderr
        assert "perf_event_paranoid" in advice and "CAP_SYS_ADMIN" in advice, advice
        check_capture(run_with(("perfmon", "sys_admin"), "perf"), "perf")
