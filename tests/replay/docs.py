"""The links of the README and of docs/ resolve, and the real binary takes the commands that they show."""
import itertools
import os
import re
import shlex

import harness
from harness import SOURCE, each, equal, run

PAGES = ["README.md", *sorted(str(path.relative_to(SOURCE)) for path in SOURCE.glob("docs/**/*.md"))]
RECORDING, LOG = SOURCE / "tests/data/recording-2", SOURCE / "tests/data/log-1"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^(?:\$ )?(?:sudo )?(?:(?:\./)?tracetop|\./run)(?= |$)(.*)", re.M)

# A stored input refuses these, so only their spelling is checked.
LIVE_ONLY = ("source", "buffer-size", "event", "ust", "usdt", "preset", "perf-counter", "syscalls",
             "stacks", "sample-rate", "debuginfod", "check")
# What stands in for the files and times of a reader's own machine.
STAND_INS = {"output": "output", "record": "record", "log": "log", "config": "config",
             "compare": RECORDING, "from": "0%", "to": "100%", "compare-from": "0%", "compare-to": "50%"}
OPTIONS = re.findall(r"^  (?:(-.), |    )--([a-z-]+)(=?)", run("--help").stdout, re.M)
LONG_NAMES = {short: name for short, name, _ in OPTIONS if short}
TAKE_VALUES = {name for _, name, value in OPTIONS if value}

def prose(path):
    return FENCED.sub("", path.read_text("utf-8"))

def anchors(path):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(path), re.M)}

def links(page):
    """The file and the anchor of each link that stays in the project."""
    path = SOURCE / page
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(path)):
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield (path.parent / file).resolve() if file else path, anchor

def commands(page):
    """The arguments of each tracetop command, up to a pipe, a redirection or its COMMAND."""
    path = SOURCE / page
    scripts = re.findall(r"`([^`]+)`", prose(path).replace("\n", " "))
    for language, text in FENCED.findall(path.read_text("utf-8")):
        scripts += [text.replace("\\\n", "")] if language == "sh" else re.findall(r"^\$ .*", text, re.M)
    for line in COMMAND.findall("\n".join(scripts)):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(itertools.takewhile(lambda word: word != "--" and word[0] not in "|&;<>", words))

def on_stored_input(arguments):
    """The same command on a fixture. It captures nothing, and writes only in its working folder."""
    words, kept, stored = iter(arguments), [], RECORDING
    for word in words:
        if not word.startswith("-"):
            stored = LOG if word.startswith("/var/log/") else RECORDING
            continue
        name, has_value, value = LONG_NAMES.get(word, word[2:]).partition("=")
        if name in TAKE_VALUES and not has_value:
            value = next(words)
        if name not in LIVE_ONLY:
            kept.append(f"--{name}={STAND_INS.get(name, value)}" if name in TAKE_VALUES else f"--{name}")
    return [*kept, stored]

def test_every_link_resolves():
    equal([f"{page}: {file}#{anchor}" for page in PAGES for file, anchor in links(page)
           if not file.exists() or anchor and anchor not in anchors(file)], [], "the broken links")

def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != SOURCE / page}
    equal([page for page in PAGES[1:] if SOURCE / page not in linked], [], "the pages without a link")

def test_every_page_that_the_project_names_exists():
    files = [SOURCE / "NEWS", SOURCE / "configure.ac", *SOURCE.glob("src/**/*.[ch]"), *SOURCE.glob("lib/**/*.[ch]")]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert "docs/findings.md" in named
    equal(named - set(PAGES), set(), "the missing pages")


def test_the_findings_page_has_every_kind_and_its_threshold():
    manual = (SOURCE / "man/tracetop.1").read_text().partition(".Sh FINDINGS")[2].partition(".El")[0]
    rules = {kind: " ".join(text.split())
             for kind, text in re.findall(r"^\.It Cm (\S+)\n((?:[^.].*\n)+)", manual, re.M)}
    rows = dict(re.findall(r"^\| `([a-z-]+)` \| ([^|]+)", prose(SOURCE / "docs/findings.md"), re.M))
    assert "deadlock" in rules
    equal(set(rows), set(rules), "the kinds")
    for kind, evidence in rows.items():
        for threshold in re.findall(r"\*\*(.+?)\*\*", evidence):
            assert f" {threshold}" in rules[kind], f"{kind}'s threshold is not {threshold}: {rules[kind]}"


def test_commands_are_found():
    assert ["/var/log/tracetop"] in commands("docs/history.md")
    assert ["--summary", "-T", "errors,exits"] in commands("docs/diagnoses.md")

@each(*(page for page in PAGES if list(commands(page))))
def test_the_commands_run(page):
    for arguments in commands(page):
        harness.comment(shlex.join(["tracetop", *arguments]))
        run("--help", *arguments)
        with harness.scratch() as folder:
            run(*on_stored_input(arguments), cwd=folder, errors="replace", env={**os.environ, "TZ": "UTC"})

harness.main()
