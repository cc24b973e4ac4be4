"""What the tests of counters and UST events share."""
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import harness
from harness import BUILD, TRACETOP, equal, started

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def isolate():
    """Gives the tests their own LTTng and their own observers, apart from the machine's."""
    if os.geteuid() == 0 and "TRACETOP_TEST_ISOLATED" not in os.environ:
        os.environ["TRACETOP_TEST_ISOLATED"] = "1"
        os.makedirs("/var/run/lttng", exist_ok=True)
        mounts = "mount -t tmpfs none /var/run/lttng && mount -t tmpfs none /dev/shm"
        os.execvp("unshare", ["unshare", "--mount", "--net", "sh", "-c", mounts + ' && exec "$@"',
                              "sh", sys.executable, "-B", *sys.argv])


def need_lttng():
    if "#define WITH_LTTNG 1" not in (BUILD / "config.h").read_text():
        raise harness.Skip("built without LTTng")
    harness.need_root()


class Observer:
    """A running tracetop, and the reports that have been read from it."""

    def __init__(self, process, errors):
        self.process, self.errors, self.reports = process, errors, []

    def until(self, condition, what):
        for _ in range(600):
            line = self.process.stdout.readline()
            assert line, f"tracetop ended before {what}: {self.notices()}"
            self.reports.append(harness.parse_report(line))
            if found := condition(self.reports[-1]):
                return found
        raise AssertionError(f"gave up waiting for {what}: {self.notices()}")

    def until_row(self, table, **keys):
        return self.until(lambda report: harness.rows(report, table, **keys), keys)[0]

    def until_notice(self, text):
        self.until(lambda _: text in self.notices(), text)

    def rows(self, table, **keys):
        return [row for report in self.reports for row in harness.rows(report, table, **keys)]

    def notices(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def finish(self):
        self.process.send_signal(signal.SIGTERM)
        self.reports += [harness.parse_report(line) for line in self.process.stdout]
        equal(self.process.wait(), 0, f"the exit status ({self.notices()})")


@contextlib.contextmanager
def observing(*args, command=(TRACETOP,), tables="counters,events"):
    """A tracetop that has given its first report, and that must end cleanly."""
    with tempfile.TemporaryFile() as errors, started(
            *command, "-f", "json", "-d", "100ms", "-T", tables, *args,
            stderr=errors) as process:
        observer = Observer(process, errors)
        try:
            observer.until(lambda report: True, "the first report")
            yield observer
        finally:
            if process.poll() is None:
                observer.finish()


@contextlib.contextmanager
def waiting(*command, **options):
    """A workload that has reached its first "wait" step."""
    with started(*command, stdin=subprocess.PIPE, **options) as process:
        process.printed = reach_wait(process)
        yield process


def reach_wait(process):
    printed = []
    while (line := process.stdout.readline()) != "waiting\n":
        assert line, "the workload ended early"
        printed.append(line.strip())
    return printed


def resume(process, line=""):
    process.stdin.write(line + "\n")
    process.stdin.flush()


@contextlib.contextmanager
def as_nobody(*workloads):
    """A command prefix for an unprivileged user, and a folder of programs that it can reach."""
    harness.need_root()
    with harness.scratch() as home:
        for path in (TRACETOP, BUILD / ".libs/libtracetop-counter.so.1",
                     *map(harness.workload, workloads)):
            shutil.copy(path, home)
        os.chown(home, 65534, 65534)
        yield (*NOBODY, "env", "-C", str(home), f"HOME={home}", f"LTTNG_HOME={home}",
               f"LD_LIBRARY_PATH={home}"), home
