"""F9, F7 and F8, on processes of the test's own. Each question is read before it is answered."""
import contextlib
import os
import signal
import sys

import harness
import kernel
import terminal
from harness import equal

THREADS = """import threading, time
for _ in range(2):
    threading.Thread(target=time.sleep, args=(120,)).start()
print(flush=True)
"""


@contextlib.contextmanager
def watched(*processes, options=()):
    harness.need_root()
    pids = ",".join(str(process.pid) for process in processes)
    with terminal.tracetop("-d", "0.2", "-p", pids, *options, size=(120, 30)) as screen:
        for process in processes:
            screen.wait(rf"^ +{process.pid} root ")
        yield screen
        screen.quit()


def sleeper():
    return harness.started("sleep", "120")


def go_to(screen, number):
    screen.keys(f"/{number}", "Enter")
    screen.wait(rf"(COMMAND|PROCESS)\n. +{number} (.*\n)+ /{number} ")


@kernel.each_source
def test_a_signal_is_sent_only_once_it_is_confirmed(source):
    with sleeper() as process, watched(process, options=[f"--source={source}"]) as screen:
        for refusal in "Escape", "n":
            screen.keys("F9")
            screen.wait(rf"Send SIGTERM to sleep \({process.pid}\)\?\n.* root +sleep 120")
            screen.keys(refusal)
            screen.wait("HELD UP")
        screen.keys("F9", "Down", "Down")
        screen.wait(rf"Send SIGHUP to sleep \({process.pid}\)\?")
        screen.keys("Enter")
        screen.wait(rf"Sent SIGHUP to sleep \({process.pid}\)")
        equal(process.wait(), -signal.SIGHUP, "its status")


def test_the_marked_rows_are_signalled_and_not_the_cursors():
    with sleeper() as one, sleeper() as two, sleeper() as spared, watched(one, two, spared) as screen:
        for process in one, two:
            go_to(screen, process.pid)
            screen.keys("Space")
        go_to(screen, spared.pid)
        screen.keys("F9")
        screen.wait(rf"Send SIGTERM to 2 marked rows\?\n +sleep \({one.pid}\).*\n +sleep \({two.pid}\)")
        screen.keys("y")
        screen.wait("Sent SIGTERM to 2 marked rows")
        equal([one.wait(), two.wait()], [-signal.SIGTERM] * 2, "their statuses")
        screen.keys("F9")
        screen.wait("it has exited.* U clears the marks")
        spared.kill()
        equal(spared.wait(), -signal.SIGKILL, "the status of the row that was not marked")


def test_a_process_that_exits_during_the_question_is_not_signalled():
    with sleeper() as process, watched(process) as screen:
        screen.keys("F9")
        screen.wait(rf"Send SIGTERM to sleep \({process.pid}\)\?")
        process.kill()
        process.wait()
        screen.keys("Enter")
        screen.wait(rf"Failed for sleep \({process.pid}\): it has exited")


def test_a_past_interval_is_refused():
    with sleeper() as process, watched(process) as screen:
        screen.keys("p")
        for key in "F9", "F8":
            screen.keys("j")
            screen.wait("q quit")
            screen.keys(key)
            screen.wait("This is a past interval")


def test_renice_takes_a_whole_process_or_one_thread():
    harness.need_root()
    with harness.started(sys.executable, "-c", THREADS) as process:
        process.stdout.readline()
        tids = sorted(int(tid) for tid in os.listdir(f"/proc/{process.pid}/task"))
        for tid in tids:
            os.setpriority(os.PRIO_PROCESS, tid, 10)
        thread = next(tid for tid in tids if tid != process.pid)

        def nices():
            return {tid: os.getpriority(os.PRIO_PROCESS, tid) for tid in tids}

        with watched(process) as screen:
            screen.keys("F8", "F8", "F8", "F7")
            screen.wait(rf"Renice \S+ \({process.pid}\) by \+2\?\n.* from 10 to 12 ")
            equal(set(nices().values()), {10}, "the nice values before the answer")
            screen.keys("Enter")
            screen.wait("Reniced")
            equal(set(nices().values()), {12}, "the nice values")
            screen.keys("t")
            go_to(screen, thread)
            screen.keys("F8")
            screen.wait(rf"Renice thread \S+ \({thread}\) by \+1\?")
            screen.keys("y")
            screen.wait("Reniced thread")
            equal(nices(), {tid: 12 + (tid == thread) for tid in tids}, "the nice values")


harness.main()
