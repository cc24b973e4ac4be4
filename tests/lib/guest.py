"""Runs the cases of tests/guest/cases/ inside the QEMU guest of tools/in-guest.

Each file in tests/guest/ is one boot: it calls guest.main() with a kernel and the modules of cases
to run on it. Emulation distorts every duration, so cases compare counts, and wait by handshakes.
"""
import contextlib
import importlib
import os
import pathlib
import platform
import subprocess
import sys
import threading

import apps
import harness

REQUIRED_KERNEL = "6.1"
CANNOT_BE_FETCHED = 3
# The BPF source needs Linux 5.15.
HAS_BPF = not platform.release().startswith("5.10.")
SOURCES = ("bpf", "perf") if HAS_BPF else ("perf",)
KNOWN_COUNTS = harness.workload("known_counts")
TIMEOUT_S = 600


def shell(script):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{script}: {done.stderr}"
    return done.stdout


def options(source):
    """Emulation makes every event costly, which must not make tracetop shed its probes."""
    return f"--source={source}", "--max-overhead=100"


def summary(source, script, *args, **more):
    """The report of everything that happened while a shell script ran, and what that printed."""
    report, printed = harness.summary(*options(source), *args, "--", "sh", "-ec", script,
                                      timeout=TIMEOUT_S, **more)
    harness.equal((report["source"], report["lost_events"]), (source, 0), "(source, loss)")
    return report, printed


def observing(source, *args):
    """A running tracetop that reports on this process and its descendants."""
    return apps.observing(*options(source), "-d", "300ms", "-p", os.getpid(), *args,
                          tables="cpus,threads,syscalls,events")


def wait_until_traced(observer, cpu):
    """Reads reports until one has a new thread's syscall on that CPU, and so all that came before."""
    def call():
        os.sched_setaffinity(0, {cpu})
        os.write(null, b"x")

    def is_seen(report):
        thread = threading.Thread(target=call)
        thread.start()
        thread.join()
        tids.add(thread.native_id)
        return any(r["tid"] in tids and r["write_bytes"] for r in harness.rows(report, "threads"))

    tids, null = set(), os.open(os.devnull, os.O_WRONLY)
    observer.until(is_seen, f"CPU {cpu} to be traced")
    os.close(null)


@contextlib.contextmanager
def offline(cpu):
    control = pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/online")
    control.write_text("0")
    try:
        yield
    finally:
        control.write_text("1")


def diskstats(device):
    """The kernel's counts, under the keys of the disks table."""
    fields = [int(n) for n in pathlib.Path(f"/sys/block/{device}/stat").read_text().split()]
    return {"reads": fields[0], "read_bytes": fields[2] * 512, "writes": fields[4],
            "write_bytes": fields[6] * 512, "discards": fields[11],
            "discard_bytes": fields[13] * 512, "flushes": fields[15]}


def diskstats_since(before, device):
    return {key: value - before[key] for key, value in diskstats(device).items()}


def load_cases(names):
    sys.path.insert(0, str(harness.SOURCE / "tests/guest/cases"))
    return [importlib.import_module(name) for name in names]


def run_cases(names):
    tests = vars(sys.modules["__main__"])
    for module in load_cases(names):
        tests.update({f"test_{module.__name__}:_{name[5:]}": test
                      for name, test in vars(module).items() if name.startswith("test_")})
    harness.main()


def need_kernel(version):
    if platform.machine() != "x86_64":
        raise harness.Skip("the guest runs this machine's programs, and is x86-64")
    harness.need_programs("qemu-system-x86_64", "busybox", "apt-get", "zstd")
    fetched = subprocess.run([harness.SOURCE / "tools/fetch-kernel", version],
                             stdout=subprocess.DEVNULL, check=False)
    if fetched.returncode == CANNOT_BE_FETCHED and version != REQUIRED_KERNEL:
        raise harness.Skip(f"kernel cannot be fetched: Linux {version}")
    fetched.check_returncode()


def main(version, *names, machine=()):
    """`machine` holds options of in-guest.

    A module's prepare(folder) runs on the host first, and fills the guest's current folder.
    """
    if os.environ.get("TRACETOP_IN_GUEST"):
        run_cases(names)
        return
    try:
        need_kernel(version)
    except harness.Skip as reason:
        print(f"1..0 # SKIP {reason}")
        return
    with harness.scratch() as folder:
        for module in load_cases(names):
            if hasattr(module, "prepare"):
                module.prepare(folder)
        sys.exit(subprocess.call(
            [harness.SOURCE / "tools/in-guest", "-k", version, "-t", "1100", *machine,
             "env", "TRACETOP_IN_GUEST=1", f"PYTHONPATH={harness.SOURCE / 'tests/lib'}",
             "python3", "-B", pathlib.Path(sys.argv[0]).resolve(), *sys.argv[1:]],
            cwd=folder, env={**os.environ, "TRACETOP_BUILD": str(harness.BUILD)}))
