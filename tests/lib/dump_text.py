"""Reads what --dump prints."""
import re

LINE = re.compile(r"(\d+\.\d{9}) \[(\d{3,}|---)\] (-|idle|.*?/\d+|\S+) +(\S.*)")


def parse(text):
    """Each line's thread and event. It checks that they are in order of time."""
    lines = [LINE.fullmatch(line).groups() for line in text.split("\n")[:-1]]
    times = [int(time.replace(".", "")) for time, _, _, _ in lines]
    assert times == sorted(times), "the lines are out of order"
    return [(who, what) for _, _, who, what in lines]


def count(lines, pattern):
    return sum(bool(re.fullmatch(pattern, what)) for _, what in lines)
