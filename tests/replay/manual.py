"""The committed manual and completions are current, and the manual has all that the program has."""
import difflib
import re
import subprocess

import harness
from harness import BUILD, RECORDING, SOURCE, each, run

MANUAL = (SOURCE / "man/tracetop.1").read_text().replace("\\-", "-")


def valid(*args):
    return run(*args, status=2).stderr.strip().partition("the valid ones are ")[2].split(", ")


@each("man/tracetop.1", "dist/completion/tracetop", "dist/completion/_tracetop")
def test_is_current(name):
    fresh = subprocess.check_output([BUILD / "man/generate", SOURCE / f"{name}.in"], text=True)
    changes = "".join(difflib.unified_diff((SOURCE / name).read_text().splitlines(True),
                                           fresh.splitlines(True)))
    assert not changes, f"{name} is stale; run make update-manual\n{changes}"


def test_has_every_option():
    options = set(re.findall(r"^  (?:-., |    )-(-[a-z-]+)", run("--help").stdout, re.M))
    assert "-batch" in options
    harness.equal(set(re.findall(r"^\.It .*Fl (-[a-z-]+)", MANUAL, re.M)), options, "the options")


def test_has_every_table_and_column():
    sections = dict(re.findall(r"^\.Ss (\w+)\n(.*?)(?=^\.S[sh] )", MANUAL, re.M | re.S))

    def columns(table):
        keys = re.findall(r"^\.It Cm (\w+)", sections[table], re.M)
        if shared := re.search(r"(?:Also those|The columns) of\n\.Cm (\w+)\nfrom\n\.Cm (\w+)\nto\n\.Cm (\w+)",
                               sections[table]):
            others = columns(shared[1])
            keys += others[others.index(shared[2]):others.index(shared[3]) + 1]
        return keys

    tables = valid("-T", "?")
    assert "threads" in tables
    for table in set(tables) - {"all"}:
        compares = table == "new_findings" or table.endswith("_changes")
        inputs = ("--compare", RECORDING, RECORDING) if compares else ()
        missing = set(valid("-b", "-T", table, "--sort=?", *inputs)) - set(columns(table))
        assert not missing, f"the manual lacks {missing} of {table}"


def test_has_every_environment_variable():
    names = {name for source in (SOURCE / "src").rglob("*.c")
             for name in re.findall(r'getenv\("(\w+)"', source.read_text())}
    assert "NO_COLOR" in names
    listed = " ".join(re.findall(r"^\.It Ev (.*)", MANUAL, re.M)).split()
    harness.equal(names - set(listed), set(), "what the manual lacks")


harness.main()
