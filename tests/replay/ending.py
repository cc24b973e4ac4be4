# SPDX-License-Identifier: MIT
"""How a run ends when it cannot start, cannot write, or finds nothing to select."""
import fcntl
import os
import pathlib
import signal

import harness
from harness import RECORDING, TRACETOP, each, equal, run


def test_a_failed_start_does_not_block_the_retry():
    with harness.scratch() as folder:
        record = f"--record={folder / 'r'}"
        run("--summary", record, "-o", folder / "nowhere" / "out", RECORDING, status=1)
        run("--dump", record, "-o", folder / "nowhere" / "out", RECORDING, status=1)
        # Neither the metadata nor, next, the first packet can be written.
        for size in 100, 4000:
            run("--summary", record, RECORDING, prefix=("prlimit", f"--fsize={size}"), status=1)
        run("--summary", record, RECORDING)
        equal(harness.summary(folder / "r")[0]["events"], harness.summary(RECORDING)[0]["events"])
        assert "already holds a recording" in run("--summary", record, RECORDING, status=1).stderr


@each(("--summary", "-Tall", "-fjson"), ("-b", "-Tall", "-d1ms"))
def test_a_second_signal_does_not_wait_for_the_reader(options):
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, bytes(size))
    with harness.started(TRACETOP, *options, RECORDING, stdout=writer) as tracetop:
        wchan = pathlib.Path(f"/proc/{tracetop.pid}/wchan")
        harness.wait_for(lambda: "pipe_write" in wchan.read_text(), "the report to block")
        tracetop.send_signal(signal.SIGINT)
        tracetop.send_signal(signal.SIGTERM)
        assert tracetop.wait(30) in (128 + signal.SIGINT, 128 + signal.SIGTERM)
    os.close(reader)
    os.close(writer)


def test_a_signal_ends_the_wait_for_a_fifos_reader():
    with harness.scratch() as folder:
        os.mkfifo(folder / "fifo")
        with harness.started(TRACETOP, "-o", folder / "fifo", RECORDING) as tracetop:
            harness.wait_for(lambda: harness.has_thread(tracetop.pid, "tracetop-signal"), "the start")
            tracetop.send_signal(signal.SIGINT)
            tracetop.send_signal(signal.SIGTERM)
            assert tracetop.wait(30) in (128 + signal.SIGTERM, 128 + signal.SIGINT, -signal.SIGINT)


def test_a_cgroup_that_is_not_there_is_named():
    done = run("--summary", "--cgroup=/nonexistent", "--cgroup=/shop.slice", RECORDING)
    equal(done.stderr.count("no thread has been seen in /nonexistent;"), 1)
    equal(run("--summary", "--cgroup=/shop.slice", RECORDING).stderr, "")


harness.main()
