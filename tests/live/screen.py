"""The screen of the real program, on the real kernel."""
import contextlib
import os
import re
import shlex
import shutil
import signal

import harness
import kernel
import terminal


@contextlib.contextmanager
def named(program, name, *args):
    """A program under a name of its own, for a minute at most."""
    with harness.scratch() as folder:
        (folder / name).symlink_to(shutil.which(program))
        with harness.started("timeout", "60", folder / name, *args) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait()


def spinner():
    return named("sh", "tt-spinner", "-c", "while :; do :; done")


def first_row(name):
    return rf"COMMAND.*\n +\d+ .* {name}\b"


@kernel.each_source
def test_a_spinner_is_on_top_and_opens(source):
    harness.need_root()
    with spinner(), named("sleep", "tt-asleep", "60"), terminal.tracetop(
            "-d", "0.2", "--comm=tt-*", f"--source={source}", *kernel.EXACT) as screen:
        screen.wait(rf" {source} .* lost \d")
        screen.wait(r"COMMAND.*\n +\d+ root +[1-9]\d*\.\d .* tt-spinner -c .*\n"
                    r" +\d+ root +0\.0 .* tt-asleep 60$")
        screen.keys(">", ">")
        screen.wait(first_row("tt-asleep"))
        screen.keys("R")
        screen.wait(first_row("tt-spinner"))
        screen.keys("Enter")
        screen.wait(r"› tt-spinner\n(.*\n)+ Slept in (.*\n)+ Threads ")
        screen.resize(250, 70)
        screen.wait(r"^ Time █{200}")
        screen.keys("Escape")
        screen.wait("RECENT .* UTIME +STIME .* HELD UP")
        screen.quit()


def test_both_culprits_are_named_after_all_have_exited():
    harness.need_root()
    with terminal.tracetop("-d", "0.2", *kernel.EXACT) as screen:
        screen.wait("COMMAND")
        with harness.started(harness.workload("load"), "bursts") as load:
            harness.equal(load.wait(), 0, "the workload's status")
        screen.keys("/victim", "Enter")
        screen.wait("No row matches")
        screen.keys("Escape")
        screen.wait_gone("No row matches")
        screen.keys("c", "2", "/victim", "Enter", "Enter")
        screen.wait(r"› victim\n.* exited(.*\n)+.*Waited behind.*\n.* backup +\d.*\n.* gzip +\d")
        screen.quit()


def test_a_counter_changes():
    with harness.started(harness.workload("counter_app"), "slow", 6000) as app, \
            terminal.tracetop("-d", "0.2", "-p", app.pid) as screen:
        screen.keys("6")
        row = rf"{app.pid} +counter_app +shop +orders +(\d+) +[1-9]"
        first = int(screen.wait(row)[1])
        screen.until(lambda text: any(int(value) > first for value in re.findall(row, text)),
                     "a higher value")
        screen.wait(r"shop +stock +500 +0 ")
        screen.keys("p")
        held = int(screen.wait(r"PAUSED(?:.*\n)+.*" + row)[1])
        screen.keys("Left")
        screen.until(lambda text: any(int(value) < held for value in
                                      re.findall(r"orders +(\d+)", text)), "an earlier value")
        screen.quit()


def test_keys_answer_during_a_storm_without_waiting_for_an_interval():
    harness.need_root()
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.enter_context(named("dd", "tt-storm", "if=/dev/zero", "of=/dev/null", "bs=1"))
        screen = stack.enter_context(terminal.tracetop(*kernel.EXACT, "--comm=tt-storm", "-d", "10m"))
        screen.wait(first_row("tt-storm"))
        status = screen.lines()[0]
        for key, pattern in [("4", "tt-storm +(read|write) "), ("2", "BEHIND"), ("Enter", "Time █")]:
            screen.keys(key)
            screen.wait(pattern)
            # The same time and event rate: no new snapshot caused the redraw, so the key did.
            harness.equal(screen.lines()[0], status, "the status line")
        screen.quit()


def test_the_first_screen_is_whole_without_syscalls():
    harness.need_root()
    with named("dd", "tt-copier", "if=/dev/zero", "of=/dev/null", "bs=4k"), terminal.tracetop(
            "-d", "0.3", "--comm=tt-*", "--syscalls=off", size=(200, 30)) as screen:
        screen.wait("syscalls off")
        row = screen.wait(r"UTIME +STIME.*\n +\d+ root ([^-]* [1-9][\d.]*ms [^-]*) - .* tt-copier ")[1]
        assert "running" in row or "waiting" in row, row
        screen.keys("3")
        screen.wait(r"Files .*\n.*because of --syscalls=off")
        screen.quit()


def test_the_last_seconds_are_saved():
    harness.need_root()
    with harness.scratch() as folder, spinner(), terminal.tracetop(
            "-d", "0.2", "--comm=tt-*", *kernel.EXACT, prefix=("env", "-C", folder), size=(200, 24)) as screen:
        screen.wait(first_row("tt-spinner"))
        screen.keys("w")
        saved = harness.wait_for(lambda: list(folder.iterdir()), "a recording")[0]
        screen.wait(rf"^ i .*{re.escape(saved.name)}")
        screen.quit()
        report, _ = harness.summary(saved)
        assert harness.row(report, "processes", comm="tt-spinner")["run_ns"] > 0


@harness.each(False, True)
def test_the_end_of_a_command(touched):
    harness.need_root()
    with harness.scratch() as folder:
        script = f"until [ -e {shlex.quote(str(folder))}/end ]; do sleep 0.05; done; exit 3"
        with terminal.tracetop("-d", "0.2", "--", "sh", "-c", script, size=(120, 60)) as screen:
            screen.wait("q quit")
            if touched:
                screen.keys("2")
                screen.wait("MAX▼")
            (folder / "end").touch()
            if touched:
                screen.wait("ENDED(.*\n)+.*sh has ended")
                screen.keys("c")
                screen.wait(r"CUMULATIVE(.*\n)+ +\d+ +sleep ")
                screen.keys("q")
            screen.finish(status=3)


@harness.each("C-c", "SIGTERM")
def test_a_signal_restores_the_terminal(how):
    harness.need_root()
    with terminal.tracetop("-p", os.getpid()) as screen:
        screen.wait("q quit")
        if how == "C-c":
            screen.keys(how)
        else:
            os.kill(screen.pid(), signal.SIGTERM)
        screen.finish()


harness.main()
