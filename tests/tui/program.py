"""The screen of the real program, on traces and without privileges."""
import os
import shlex

import harness
import terminal


def test_without_privileges_it_says_why_views_are_empty():
    drop = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
    with terminal.tracetop("-d", "0.2", prefix=drop) as screen:
        for view, heading in ("1", "CPU%"), ("4", "SYSCALL"), ("5", "IRQ "), ("7", "CULPRITS"):
            screen.keys(view)
            screen.wait(rf"{heading}.*\n\n(.*\n)*.*sudo")
        screen.keys("6")
        screen.wait("Counters")
        screen.quit()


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
        screen.wait(rf"INTERVAL {spinning[0]}/(.*\n)+ +225 +- +100\.0 .* spinner$")
        screen.keys("}", "[", "Left")
        screen.wait(f"INTERVAL {len(intervals) - 11}/")
        screen.keys("c")
        screen.wait(r"CUMULATIVE 3\.95 s(.*\n)+ +225 +- +12\.\d .* spinner$")
        screen.quit()


harness.main()
