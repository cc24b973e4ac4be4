"""The flame graph and the stacks in drill-downs, on a recording of a made-up machine."""
import contextlib
import re

import harness
import profiles
import terminal


@contextlib.contextmanager
def replayed(**options):
    with profiles.made_up_recording() as recording, \
            terminal.tracetop(recording, **options) as screen:
        screen.wait("CUMULATIVE 3 s")
        yield screen
        screen.quit()


def width_of(screen, name):
    """The cells of a box that has a neighbour to its right, or that is filled to its end."""
    return len(screen.wait(rf"│{name}\b[^│\n]*").group().rstrip())


def wait_cursor(screen, name, figures=""):
    screen.wait(rf"^ {name}(  .*)?\n {figures}")


@harness.each((80, 24), (160, 45))
def test_boxes_are_as_wide_as_their_time(size):
    with replayed(size=size, env={"NO_COLOR": "1"}) as screen:
        screen.keys("F")
        wait_cursor(screen, "tokenize", r"1\.40s  45\.2% of all  self 1\.20s")
        for name, ms in [("all", 3100), ("add_document", 1400), ("level1", 1000), ("memcpy", 200)]:
            shown = name if size[0] > 80 or ms > 200 else "mem"
            harness.near(width_of(screen, shown + r"\w*"), size[0] * ms / 3100, 1, f"{name}'s width")


def test_moving_zooming_and_searching():
    with replayed() as screen:
        screen.keys("F", "Up")
        wait_cursor(screen, "add_document")
        screen.keys(">", ">", ">", "Down")
        wait_cursor(screen, "write", "200ms")
        screen.keys("Enter")
        screen.wait(r"zoomed  width 200ms(.*\n)+│vfs_write")
        screen.wait_gone("│add_document")
        screen.keys("Escape")
        screen.wait("│add_document")
        screen.keys("/", "MERGE", "Enter")
        screen.wait(r"matches 12\.9%")
        wait_cursor(screen, "merge_segments", "400ms")
        screen.keys("/", "level3", "Enter", "n")
        wait_cursor(screen, "level30")
        screen.keys("/", "absent", "Enter", "n")
        screen.wait("Nothing here matches")


def test_the_mouse_selects_and_zooms():
    with replayed() as screen:
        screen.keys("F")
        screen.wait("│level1")
        y, line = next((y, line) for y, line in enumerate(screen.lines()) if "│level1 " in line)
        screen.click(y, line.index("level1"))
        wait_cursor(screen, "level1", r"1\.00s")
        screen.click(y, line.index("level1"))
        screen.wait(r"zoomed  width 1\.00s")


def test_history_and_a_deep_stack():
    with replayed() as screen:
        screen.keys("F", "}")
        screen.wait(r"│indexer \(812\).*\n … \d+ more levels\n(.*\n)+│compact")
        screen.keys("Enter", "Left")
        screen.wait(r"what was zoomed has no time here(.*\n)+│tokenize")
        screen.keys("Right")
        wait_cursor(screen, "compact", r"1\.00s  100\.0%")


def test_asleep_both_inverted_and_by_thread():
    with replayed() as screen:
        screen.keys("F", "v")
        screen.wait(r"\[Asleep\](.*\n)+.*│take_job")
        assert "│indexer" not in screen.text()
        screen.keys("t")
        screen.wait(r"│worker \(901\)")
        screen.keys("v")
        screen.wait(r"\[Both\] +width 12\.0s(.*\n)+.*│indexer")
        screen.keys("v", "R")
        screen.wait(r"\[On CPU\].*inverted(.*\n)+│tokenize.*\n│add_document.*\n│main")


def test_names_stay_text_at_any_size():
    with replayed(env={"LC_ALL": "C"}) as screen:
        screen.keys("F", "/", "x;y", "Enter", "Enter")
        screen.wait(re.escape(r"|x;y\x0a\x1b[2J"))
        for size in [(20, 5), (21, 9), (40, 12), (300, 80)]:
            screen.resize(*size)
            screen.keys("End", "Home", "NPage", ">", "<")
        screen.wait(r"\|\[cut short\]")


def test_drill_downs_show_functions_and_sleeps():
    with replayed(size=(160, 45)) as screen:
        screen.keys("/", "indexer", "Enter", "Enter")
        screen.wait(r"Top functions.*\n.* tokenize +1\.40s +46\.7 .*\n.* compact +1\.00s")
        screen.keys("F")
        screen.wait(r"indexer › Flame graph\n.*width 3\.00s")
        screen.keys("1", "/", "web", "Enter", "Enter")
        screen.wait(r"Where it sleeps(.*\n)+.*3\.00s +epoll_wait in event_loop < main")


def test_a_busy_threads_finding_leads_to_its_functions():
    with replayed() as screen:
        screen.keys("0", "Enter")
        screen.wait(r"Cause +indexer \(812\)\n(.*\n)+ Top functions.*\n compact +1\.00s")
        screen.keys("F")
        screen.wait(r"hot-code › Flame graph\n(.*\n)+│compact")


harness.main()
