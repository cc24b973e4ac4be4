"""Every word on the screen can be read on a white terminal and on a black one."""
import re

import harness
import profiles
import terminal

SIMULATOR = harness.BUILD / "tests" / "tui" / "simulator"
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
# WCAG asks 3 of large text and 4.5 of small. No colour has more than 4.6 on both white and black.
LEAST_CONTRAST = 3.5
XTERM = [BLACK, (205, 0, 0), (0, 205, 0), (205, 205, 0), (0, 0, 238), (205, 0, 205), (0, 205, 205),
         (229, 229, 229)]
TERMINALS = "tmux-256color", "screen"


def rgb(number):
    if number < 8:
        return XTERM[number]
    if number >= 232:
        return (8 + 10 * (number - 232),) * 3
    return tuple(level and 55 + 40 * level for level in ((number - 16) // step % 6 for step in (36, 6, 1)))


def contrast(*colours):
    """As WCAG defines it."""
    def linear(part):
        return part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4

    darker, lighter = sorted(0.2126 * linear(red / 255) + 0.7152 * linear(green / 255) + 0.0722 * linear(blue / 255)
                             for red, green, blue in colours)
    return (lighter + 0.05) / (darker + 0.05)


def words_by_colours(styled):
    """An example for each foreground and background. None is the terminal's own."""
    found, pair = {}, [None, None]
    for index, piece in enumerate(re.split(r"\033\[([\d;]*)m", styled)):
        if index % 2 == 0:
            if re.search(r"\w", piece):
                found[tuple(pair)] = piece
            continue
        codes = (int(code or 0) for code in piece.split(";"))
        for code in codes:
            if code == 0:
                pair = [None, None]
            elif 30 <= code < 50:
                number = (next(codes), next(codes))[1] if code % 10 == 8 else code % 10
                pair[code >= 40] = None if code % 10 == 9 else rgb(number)
    return found


def check(screen, steps):
    found = {}
    for keys, pattern in steps:
        screen.keys(*keys)
        screen.wait(pattern)
        found |= words_by_colours(screen.text(styled=True))
    assert len(found) >= 5, f"the screen has too few colours: {found}"
    for (foreground, background), word in found.items():
        for own_foreground, own_background in (BLACK, WHITE), (WHITE, BLACK):
            ratio = contrast(foreground or own_foreground, background or own_background)
            assert ratio >= LEAST_CONTRAST, f"{word!r} has a contrast of {ratio:.1f} on {own_background}"


@harness.each(*TERMINALS)
def test_lists_drill_downs_and_help(name):
    with terminal.started(SIMULATOR, "--shop", "--trouble", "--pace=1", "--seconds=6", size=(160, 45),
                          env={"TERM": name, "TZ": "UTC"}) as screen:
        check(screen, [([], "12:00:06 .* ENDED"), (["Space", "j"], "•"), (["Enter"], "Held up for"),
                       (["c7/victim\r\r"], "│bystander"), (["?", "End"], "CPU bars"), (["r!"], "Findings, worst")])
        screen.quit()


@harness.each(*TERMINALS)
def test_the_flame_graph(name):
    with profiles.made_up_recording() as recording, \
            terminal.tracetop(recording, size=(160, 45), env={"TERM": name}) as screen:
        check(screen, [([], "CUMULATIVE"), (["F"], "│tokenize"), (["/level1\r"], "matches"),
                       (["vv"], r"\[Both\]")])
        screen.quit()


harness.main()
