"""The table of syscalls, against the kernel's headers that are installed here."""
import pathlib
import platform
import re

import harness
from harness import equal

ABIS = ("x86-64", "i386", "x32", "arm64", "arm")
HEADERS = {"x86-64": "unistd_64.h", "i386": "unistd_32.h", "x32": "unistd_x32.h"}
TEXT = (harness.SOURCE / "src/base/syscall_table.def").read_text()
ROWS = [(name, dict(zip(ABIS, map(int, numbers.split(", ")))))
        for name, numbers in re.findall(r"^SYSCALL\((\w+), \w+, (.*)\)$", TEXT, re.M)]


def test_names_are_sorted_for_the_binary_search():
    names = [name for name, _ in ROWS]
    equal(len(names), TEXT.count("\nSYSCALL("))
    equal(names, sorted(set(names)))


@harness.each(*ABIS)
def test_no_number_has_two_names(abi):
    numbers = [row[abi] for _, row in ROWS if row[abi] >= 0]
    equal(len(set(numbers)), len(numbers))


@harness.each(*HEADERS)
def test_every_syscall_of_the_headers_has_its_number(abi):
    if platform.machine() != "x86_64":
        raise harness.Skip("the headers of x86 are not installed")
    (header,) = pathlib.Path("/usr/include").glob(f"x86_64-linux-gnu/asm/{HEADERS[abi]}")
    truth = {name: int(number) for name, number in
             re.findall(r"#define __NR_(\w+) (?:\(\w+ \+ )?(\d+)", header.read_text())}
    ours = {name: row[abi] for name, row in ROWS}
    assert len(truth) > 300
    equal({name: ours.get(name) for name in truth}, truth)


harness.main()
