"""The command line: exit statuses, signals and missing privileges."""
import json
import os
import pathlib
import shutil
import signal

import harness
from harness import each, equal, run
from kernel import LOAD

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@each(("exit 7", 7), ("kill -TERM $$", 143), ("true", 0))
def test_the_exit_status_is_the_commands(case):
    harness.need_root()
    run("--summary", "--", "sh", "-c", case[0], status=case[1])


def test_the_command_inherits_nothing_of_tracetops():
    harness.need_root()
    # The first 28 signals: the C library has its own ways with some above those.
    script = "sed -En 's/^Sig(Blk|Ign):.*(.{7})$/\\2/p' /proc/self/status; ls /proc/self/fd; ulimit -n; nice"
    with harness.started("sh", "-c", script) as plain:
        equal(run("--summary", "-o", "/dev/null", "--", "sh", "-c", script).stdout, plain.stdout.read())


@each(signal.SIGINT, signal.SIGTERM)
def test_a_signal_still_gives_the_summary(number):
    harness.need_root()
    with harness.started(harness.TRACETOP, "--summary", "-f", "json", "-p", os.getpid()) as tracetop:
        harness.wait_for(lambda: harness.has_thread(tracetop.pid, "tracetop-ingest"), "the capture")
        tracetop.send_signal(number)
        harness.row(json.loads(tracetop.stdout.read()), "processes", pid=os.getpid())
        equal(tracetop.wait(), 0)


@harness.slow
def test_a_dump_that_nobody_reads_still_ends_by_a_signal():
    harness.need_root()
    with harness.started(harness.TRACETOP, "--dump", "--", LOAD, "contend", 60000) as tracetop:
        harness.wait_for(lambda: any("pipe_write" in wchan.read_text() for wchan in
                                     pathlib.Path(f"/proc/{tracetop.pid}/task").glob("*/wchan")), "a full pipe")
        tracetop.terminate()
        equal(tracetop.wait(30), 128 + signal.SIGTERM)


def test_a_signal_is_passed_on_to_the_command():
    harness.need_root()
    with harness.started(harness.TRACETOP, "--summary", "-f", "json", "--", LOAD, "spin", 60000) as tracetop:
        tracetop.stdout.readline()
        tracetop.terminate()
        equal(harness.row(json.loads(tracetop.stdout.read()), "processes")["exited"], True)
        equal(tracetop.wait(), 128 + signal.SIGTERM)


def test_without_privileges_it_says_what_to_do():
    harness.need_root()
    with harness.scratch() as folder:
        folder.chmod(0o755)
        copy = shutil.copy(harness.TRACETOP, folder)
        message = run("-n", 1, status=1, prefix=NOBODY, program=copy, env={"HOME": str(folder)}).stderr
        assert "sudo" in message and "CAP_BPF" in message, message
        capabilities = ("--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")
        done = run("--summary", "-f", "json", "--source=bpf", "--", "true", prefix=NOBODY + capabilities,
                   program=copy, env={"HOME": str(folder), "PATH": os.environ["PATH"]})
        harness.row(json.loads(done.stdout), "processes", comm="true")


@harness.slow
def test_without_btf_it_says_so_and_takes_perf():
    harness.need_root()
    hidden = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh")
    assert "no BTF" in run("--source=bpf", "-n", 1, status=1, prefix=hidden).stderr
    done = run("--summary", "-f", "json", "--", "true", prefix=hidden)
    assert "no BTF" in done.stderr and json.loads(done.stdout)["source"] == "perf"


harness.main()
