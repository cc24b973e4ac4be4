"""The screen of the real program, on the real kernel and on traces."""
import contextlib
import os
import re
import shlex
import shutil
import signal

import harness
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
    return rf"COMMAND.*\n +\d+ +{name} "


@harness.each("bpf", "perf")
def test_a_spinner_is_on_top_and_opens(source):
    harness.need_root()
    with spinner(), named("sleep", "tt-asleep", "60"), terminal.tracetop(
            "-d", "0.2", "--comm=tt-*", f"--source={source}") as screen:
        screen.wait(rf" {source} .* lost \d")
        screen.wait(first_row("tt-spinner") + r"+[1-9]\d+\.\d .*\n +\d+ +tt-asleep +0\.0 ")
        screen.keys("<")
        screen.wait(first_row("tt-asleep"))
        screen.keys("R")
        screen.wait(first_row("tt-spinner"))
        screen.keys("Enter")
        screen.wait(r"› tt-spinner\n(.*\n)+ Threads (.*\n)+ Scheduling latency(.*\n)+ Syscalls")
        screen.resize(250, 70)
        screen.wait(r"^ Time █{200}")
        screen.keys("Escape")
        screen.wait("POLICY +RECENT")
        screen.quit()


def test_both_culprits_are_named_after_all_have_exited():
    harness.need_root()
    with terminal.tracetop("-d", "0.2") as screen:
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


def test_a_watched_thread_shows_its_kernel_stacks():
    harness.need_root()
    with named("python3", "tt-napper", "-c", "import time\nwhile True: time.sleep(0.01)"), \
            terminal.tracetop("-d", "0.2", "--comm=tt-napper", size=(200, 60)) as screen:
        screen.wait(first_row("tt-napper"))
        screen.keys("Enter", "Enter")
        screen.wait(r"Kernel stacks(.*\n)+.* x\d+ .*nanosleep")
        screen.wait(r"timer .* \d+ms")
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


def test_without_privileges_it_says_why_views_are_empty():
    drop = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
    with terminal.tracetop("-d", "0.2", prefix=drop) as screen:
        for view, heading in ("1", "CPU%"), ("4", "SYSCALL"), ("5", "IRQ "), ("7", "CULPRITS"):
            screen.keys(view)
            screen.wait(rf"{heading}.*\n\n(.*\n)*.*sudo")
        screen.keys("6")
        screen.wait("Counters")
        screen.quit()


def test_keys_answer_during_a_storm():
    harness.need_root()
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.enter_context(named("dd", "tt-storm", "if=/dev/zero", "of=/dev/null", "bs=1"))
        screen = stack.enter_context(terminal.tracetop("--max-overhead=100", "--comm=tt-storm",
                                                       "-d", "1m"))
        screen.wait(first_row("tt-storm"))
        # No interval ends meanwhile, so nothing but the key can have brought each answer.
        for key, pattern in [("4", "tt-storm +(read|write) "), ("2", "BEHIND"), ("Enter", "Time █")]:
            screen.keys(key)
            screen.wait(pattern, timeout=10)
        screen.quit()


def test_the_last_seconds_are_saved():
    harness.need_root()
    with harness.scratch() as folder, spinner(), terminal.tracetop(
            "-d", "0.2", "--comm=tt-*", prefix=("env", "-C", folder), size=(200, 24)) as screen:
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
    with terminal.tracetop("-p", os.getpid()) as screen:
        screen.wait("q quit")
        if how == "C-c":
            screen.keys(how)
        else:
            os.kill(screen.pid(), signal.SIGTERM)
        screen.finish()


def test_ctrl_z_gives_the_terminal_back():
    with terminal.started("bash", "--norc", "+o", "history", "-i") as screen:
        screen.keys(f"{shlex.quote(harness.TRACETOP)} -p {os.getpid()}", "Enter")
        screen.wait("q quit")
        screen.keys("C-z")
        screen.wait("Stopped")
        harness.wait_for(screen.restored, "the normal screen")
        screen.resize(100, 30)
        screen.keys("fg", "Enter")
        screen.wait(r"\A(.*\n){29}.{90,}q quit")
        screen.keys("?")
        screen.wait("› Help")
        screen.keys("q")
        harness.wait_for(screen.restored, "the normal screen")
        screen.keys("exit", "Enter")
        screen.finish()


def test_it_ends_with_its_terminal_although_sighup_is_ignored():
    with terminal.tracetop("-p", os.getpid(), prefix=("env", "--ignore-signal=HUP")) as screen:
        screen.wait("q quit")
        pid = screen.pid()
        screen.hang_up()
        harness.wait_for(lambda: not terminal.alive(pid), "the end")


def test_options_override_the_settings_file():
    with harness.scratch() as folder:
        path = folder / "config"
        path.write_text("interval=5\nspans=a:b,a:c\n[cpu]\nsort=switches\n")
        with terminal.tracetop(f"--config={path}", "-d", "0.2", "-p", os.getpid()) as screen:
            screen.wait("SWITCH▼")
            screen.keys("S")
            screen.wait("Saved")
            screen.quit()
        assert "interval=200ms\nspans=a:b,a:c\n" in path.read_text()
        path.write_text("[cpu]\n\nsort=nonsense\n")
        with terminal.tracetop(f"--config={path}", size=(200, 40)) as screen:
            screen.finish(status=2)
            screen.wait(r"config, line 3: \[cpu\] has no column 'nonsense'")


def test_a_trace_opens_on_its_totals_and_steps():
    trace = harness.need_traces() / "guest-6.1"
    intervals, _ = harness.reports("-d", "10ms", "-T", "processes", trace)
    spinning = [number for number, report in enumerate(intervals, 1) if any(
        row["run_ns"] == 10 * harness.MS for row in harness.rows(report, "processes", pid=225))]
    # A second of history is a quarter of the trace, so most steps have to read it again.
    with terminal.tracetop("-d", "10ms", "--history=1s", trace, size=(100, 24)) as screen:
        screen.wait(r"CUMULATIVE 3\.95 s")
        screen.keys("3", "/known", "Enter")
        screen.wait(r"writer +file +/data/known\.dat +1\.0M ")
        screen.keys("1", "/225", "Enter", "Right")
        screen.wait(f"INTERVAL 1/{len(intervals)}")
        screen.keys("g", f"{spinning[0] * 10 - 5}ms", "Enter")
        screen.wait(rf"INTERVAL {spinning[0]}/(.*\n)+ +225 +\w+ +100\.0 ")
        screen.keys("}", "[", "Left")
        screen.wait(f"INTERVAL {len(intervals) - 11}/")
        screen.keys("c")
        screen.wait(r"CUMULATIVE 3\.95 s(.*\n)+ +225 +spinner +12\.\d ")
        screen.quit()


harness.main()
