"""Runs a test file's cases inside the QEMU guest of tools/in-guest, in one boot.

A test file ends with guest.main() in place of harness.main(), and is run in the same way.
"""
import os
import pathlib
import platform
import shutil
import subprocess
import sys

import harness

SOURCES = ("bpf", "perf")


def shell(script):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{script}: {done.stderr}"
    return done.stdout


def options(source):
    """Emulation makes every event dear, which must not make tracetop shed its probes."""
    return f"--source={source}", "--max-overhead=100"


def summary(source, script, *args):
    """The report of everything that happened while a shell script ran, and what that printed."""
    report, printed = harness.summary(*options(source), *args, "--", "sh", "-ec", script)
    harness.equal((report["source"], report["lost_events"]), (source, 0), "(source, loss)")
    return report, printed


def obstacle():
    if platform.machine() != "x86_64":
        return "the guest runs this machine's programs, and is x86-64"
    missing = [p for p in ("qemu-system-x86_64", "busybox", "apt-get") if not shutil.which(p)]
    assert not (missing and os.environ.get("CI")), f"CI must have {missing}"
    return f"needs {', '.join(missing)}" if missing else None


def main(prepare=None):
    """`prepare` may first put files into the folder that becomes the guest's current one."""
    if os.environ.get("TRACETOP_IN_GUEST"):
        harness.main()
        return
    if reason := obstacle():
        print(f"1..0 # SKIP {reason}")
        return
    with harness.scratch() as folder:
        if prepare:
            prepare(folder)
        sys.exit(subprocess.call(
            [harness.SOURCE / "tools/in-guest", "-t", "900", "env", "TRACETOP_IN_GUEST=1",
             "TRACETOP_SECOND_TRY=" + os.environ.get("TRACETOP_SECOND_TRY", ""),
             f"PYTHONPATH={harness.SOURCE / 'tests/lib'}", "python3", "-B",
             pathlib.Path(sys.argv[0]).resolve(), *sys.argv[1:]],
            cwd=folder, env={**os.environ, "TRACETOP_BUILD": str(harness.BUILD)}))
