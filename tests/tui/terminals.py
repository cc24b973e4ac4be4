"""Any machine on any terminal, and every way to leave it, on the made-up machine of simulator.c."""
import os
import random
import re
import signal
import unicodedata

import harness
import terminal

SIMULATOR = harness.BUILD / "tests" / "tui" / "simulator"
FINISHED = (SIMULATOR, "--pace=1", "--seconds=13")
PAGES = [*"0123456789MNLFX", "0\r", "1Tj", "1Tj", "1\r", "2\r\r", "3\r", "3vv\r", "5\r", "6\r", "6v\r", "6v\r", "7\r", "8\r",
         "1?", "1!", "1f"]


def width(text):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in text)


def test_256_cpus_leave_the_list_its_room():
    with terminal.started(*FINISHED, "--cpus=256", "--sleepers=300") as screen:
        screen.wait("ENDED")
        screen.wait(r"^ CPU0 +▃▁{63} +0%\n CPU128 █{64} 100%$")
        screen.wait(r"^ 4190000 - +12800 .* solver$")
        assert len(re.findall(r"^ +\d+ .* \w+$", screen.text(), re.M)) >= 16
        screen.resize(250, 70)
        screen.wait(r"^ CPU128 █{128} 100%$")
        screen.quit()


def test_hostile_names_are_text_and_line_up():
    shown = ["a) R 1 (b", r"bad\xff", r"\x1b[2J\x1b[31m", r"c1\u009b", r"new\x0aline", "%s%n%d",
             "日本語日本", r"a日本語日\xe6\x9c"]
    with terminal.started(*FINISHED, "--hostile", size=(250, 30)) as screen:
        screen.wait("ENDED")
        screen.keys("a")
        screen.wait("PID +COMMAND")
        rows = [line for line in screen.lines() if re.match(r" +300\d ", line)]
        harness.equal([re.match(r" +\d+ +(.*?) +- ", row)[1] for row in rows], shown)
        harness.equal(len({width(row[:row.index("sleeping")]) for row in rows}), 1, "offsets")
        screen.keys("/日本語日本", "Enter", "Enter")
        screen.wait("› 日本語日本$")
        screen.quit()


def test_every_page_at_every_size():
    sizes = [(1, 1), (19, 24), (80, 4), (20, 5), (21, 6), (33, 11), (79, 15), (157, 22), (250, 70)]
    with terminal.started(*FINISHED, "--hostile", "--cpus=9") as screen:
        screen.wait("ENDED")
        for size in sizes:
            screen.resize(*size)
            small = size[0] < 20 or size[1] < 5
            screen.until(lambda text, small=small: ("q quit" in text) != small,
                         f"the screen at {size}")
            screen.keys(*(page + "jj\x1b[6~\x1b[F\x1b[H" for page in PAGES), "1")
        screen.wait(r"2290 +- +28\.2 .* sleeping .* postgres$")
        screen.quit()


def test_every_page_survives_a_resize():
    with terminal.started(*FINISHED) as screen:
        screen.wait("ENDED")
        for page in PAGES:
            screen.keys(page)
            screen.resize(9, 2)
            screen.wait("^too small")
            screen.resize(80, 24)
            screen.wait(r"^ tracetop(.*\n){23}.*q quit")
        screen.quit()


def test_an_unknown_escape_sequence_is_no_keys():
    with terminal.started(*FINISHED) as screen:
        screen.wait("ENDED")
        screen.keys("\033[97;3q", "t")
        screen.wait("TID COMMAND .* PROCESS")
        screen.quit()


@harness.each(1, 2, 3)
def test_random_keys(seed):
    keys = [*"0123456789MNLFXvjk<>Rt mUp[]{}c!efr?TaKP-+", "\r", "\r", "\r", "\x7f", "\t", "/a\r", "g3\r",
            "\x1b[A", "\x1b[C", "\x1b[D", "\x1b[5~", "\x1b[6~", "\x1b[<0;9;8M", "\x1b[<0;50;14M"]
    chance = random.Random(seed)
    with terminal.started(SIMULATOR, "--pace=20", "--hostile", "--cpus=8", "--sleepers=100",
                          "--shop") as screen:
        screen.wait("postgres")
        for _ in range(10):
            screen.resize(chance.randint(20, 200), chance.randint(5, 60))
            screen.tmux("send-keys", "-l", "--", "".join(chance.choices(keys, k=150)))
        screen.keys("\r")
        screen.quit()


@harness.each("LC_ALL=C", "TERM=vt100", "TERM=linux", "NO_COLOR=1")
def test_a_plain_terminal(setting):
    # For the console, curses would load libgpm, which leaks.
    env = dict([setting.split("="), ("NCURSES_GPM_TERMS", "none")])
    with terminal.started(*FINISHED, "--hostile", env=env) as screen:
        screen.wait("ENDED")
        for keys, pattern in [(["2"], r"audio +6\.1 +94 +16[uµ]s"), (["End", "Enter"], " [>›] a.*9c$"),
                              (["2", "Home", "Enter", "Enter"], r"backup[.·]+[|│]gzip")]:
            screen.keys(*keys)
            screen.wait(pattern)
            colored = bool(re.search(r"\033\[(\d+;)*[34][0-8][;m]", screen.text(styled=True)))
            harness.equal(colored, setting in ("LC_ALL=C", "TERM=linux"), "colour")
            harness.equal(screen.text().isascii(), setting != "NO_COLOR=1", "being ASCII")
        screen.quit()


@harness.each("dumb", "")
def test_a_terminal_that_cannot_be_drawn_on(name):
    with terminal.started(SIMULATOR, env={"TERM": name}, size=(200, 24)) as screen:
        screen.finish(status=1)
        screen.wait(f"type '{name}'; set TERM.*--batch")


@harness.each("xterm-unheard-of", "screen.unheard-of", "unheard-of")
def test_a_terminal_that_terminfo_lacks(name):
    substitute = "screen-256color" if name.startswith("screen") else "xterm-256color"
    with terminal.started(*FINISHED, env={"TERM": name}) as screen:
        screen.wait(f"terminfo has no {name}, so this is drawn for {substitute}")
        screen.wait("ENDED")
        screen.keys("Down", "Enter")
        screen.wait("› audio$")
        screen.quit()


@harness.each("SIGABRT", "SIGTRAP", "SIGUSR1")
def test_a_crash_restores_the_terminal(name):
    with terminal.started("prlimit", "--core=0", SIMULATOR) as screen:
        screen.wait("postgres")
        assert not screen.restored()
        os.kill(screen.pid(), signal.Signals[name])
        screen.finish(status=128 + signal.Signals[name])


def test_it_ends_with_its_terminal_although_sighup_is_ignored():
    with terminal.started("env", "--ignore-signal=HUP", *FINISHED) as screen:
        screen.wait("ENDED")
        pid = screen.pid()
        screen.hang_up()
        harness.wait_for(lambda: not terminal.alive(pid), "the end")


harness.main()
