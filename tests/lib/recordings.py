"""What the tests of recordings share."""
import re
import subprocess

import harness
from harness import equal

SYNTHESIZE = harness.BUILD / "bench/synthesize"


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", check=False)
    equal(done.returncode, 0, f"the exit status of {command[0]} ({done.stderr[-500:]})")
    return done.stdout


def count_in_babeltrace(path):
    harness.need_programs("babeltrace2")
    return int(re.findall(r"(\d+) Event message", output_of(
        "babeltrace2", path, "-c", "sink.utils.counter", "-p", "step=+0"))[-1])


def unpack(path):
    """Makes a compressed recording a plain one, as the manual says to."""
    harness.need_programs("zstd")
    output_of("zstd", "-d", "-q", "--rm", "-r", path)


def assert_same(replayed, live):
    equal(replayed["source"], "ctf", "the source")
    for key in live.keys() - {"source", "tables"}:
        equal(replayed[key], live[key], key)
    equal(replayed["tables"].keys(), live["tables"].keys(), "the list of tables")
    for name, table in live["tables"].items():
        equal(len(replayed["tables"][name]), len(table), f"the number of rows in {name}")
        for got, expected in zip(replayed["tables"][name], table):
            equal(got, expected, f"a row of {name}")
