"""A program that was built against the counter header of commit 4d19038, on today's library."""
import contextlib
import os
import pathlib
import re
import struct
import subprocess

import apps
import harness
from harness import equal

DATA = harness.SOURCE / "tests/data/4d19038"
LIBRARY = harness.BUILD / ".libs/libtracetop-counter.so.1"
VALUES = {"added": 6005, "assigned": 4999999999, "untouched": -7}
SYMBOLS = ("add_slowly", "flush", "load", "row", "set", "unload")


@contextlib.contextmanager
def program():
    with harness.scratch() as folder:
        subprocess.run(["cc", "-O2", "-pthread", "-o", folder / "old", DATA / "counter_program.c",
                        LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"], check=True)
        yield folder / "old"


def test_the_library_keeps_its_name_and_symbol_versions():
    with program() as path:
        linkage = subprocess.check_output(["readelf", "-W", "--dynamic", "--dyn-syms", path], text=True)
    assert "[libtracetop-counter.so.1]" in linkage, linkage
    equal(sorted(re.findall(r"UND tracetop_counter_(\w+)@TRACETOP_COUNTER_1\b", linkage)),
          list(SYMBOLS), "the symbols")


def test_the_page_is_of_version_1():
    """Reads it as the tracetop of 4d19038 does, by that version's offsets."""
    with program() as path, apps.waiting(path) as app:
        fds = pathlib.Path(f"/proc/{app.pid}/fd").iterdir()
        page = next(fd for fd in fds if "memfd:tracetop-counters" in os.readlink(fd)).read_bytes()
    magic, version, pid, slot_end, row_end = struct.unpack_from("=8sIiII", page)
    equal((len(page), magic, version, pid), (8650752, b"TTOPCNTR", 1, app.pid), "the header")
    values = {}
    for slot in range(1, slot_end):
        sequence, base, _, _, provider, name = struct.unpack_from("=QqqQ112s112s", page, 256 * slot)
        equal((sequence % 4, provider.rstrip(b"\0")), (2, b"old"), "the phase and the provider")
        values[name.rstrip(b"\0").decode()] = base + sum(
            struct.unpack_from("=q", page, 262144 + 8192 * row + 8 * slot)[0] for row in range(row_end))
    equal(values, VALUES)


def test_tracetop_shows_its_counters():
    harness.need_root()
    with program() as path, apps.observing() as observer, apps.waiting(path) as app:
        for name, value in VALUES.items():
            observer.until_row("counters", pid=app.pid, provider="old", name=name, value=value)


apps.isolate()
harness.main()
