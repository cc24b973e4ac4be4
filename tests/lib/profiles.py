"""What the tests of stacks share."""
import contextlib
import re
import subprocess

import harness

WRITER = harness.BUILD / "tests/unit/profile/write_recording"


@contextlib.contextmanager
def made_up_recording():
    """The machine that tests/unit/profile/write_recording.c describes."""
    with harness.scratch() as folder:
        subprocess.run([WRITER, folder / "recording"], check=True)
        yield folder / "recording"


def folded(text):
    """The microseconds of each line of folded stacks."""
    lines = [line.rpartition(" ") for line in text.splitlines()]
    stacks = {stack: int(weight) for stack, _, weight in lines}
    harness.equal(len(stacks), len(lines), "the number of different stacks")
    return stacks


def pprof(path, *options):
    """What Go's pprof prints of a profile."""
    harness.need_programs("go")
    done = subprocess.run(["env", f"GOCACHE={harness.BUILD}/tests/go-cache", "GOPROXY=off", "go",
                           "tool", "pprof", *options, path], capture_output=True, text=True,
                          check=False)
    harness.equal(done.returncode, 0, f"the exit status of pprof ({done.stderr})")
    return done.stdout


def pprof_top(path, *options):
    """Each function's milliseconds in itself and with its callees, as pprof sums them."""
    top = pprof(path, "-top", "-unit=ms", "-nodefraction=0", *options)
    return {name: (float(flat), float(whole)) for flat, whole, name in
            re.findall(r"^ *([\d.]+)(?:ms)? +\S+% +\S+% +([\d.]+)(?:ms)? +\S+% +(.+)$", top, re.M)}
