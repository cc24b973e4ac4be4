"""The project's own checks fail when they should: tools/check-layers, the runner and the harness."""
import os
import subprocess
import sys

import harness
import terminal
from harness import SOURCE, each, equal, scratch

SOUND_TREE = {
    "src/base/clock.h": "struct clock {};\n",
    "src/event/event.h": '#include <stdio.h>\n#include "base/clock.h"\n',
    "src/event/local.mk": "SOURCES += \\\n\tsrc/event/event.h\n",
    "src/state/state.h": '#include "state/snapshot/snapshot.h"\n',
    "src/state/model/thread.h": '#include "event/event.h"\n',
    "src/state/sched/cpus.h": '#include "state/model/thread.h"\n',
    "src/state/snapshot/snapshot.h": '#include "state/model/thread.h"\n',
    "src/state/public/report.h": '#include "base/clock.h"\n',
    "src/views/table.h": '#include "state/public/report.h"\n',
    "src/views/local.mk": "SOURCES += src/views/table.h\n",
}


def write_tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def check_layers(changes):
    with scratch() as folder:
        write_tree(folder, {**SOUND_TREE, **changes})
        done = subprocess.run([sys.executable, SOURCE / "tools/check-layers", folder], text=True,
                              capture_output=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_a_sound_tree_passes():
    equal(check_layers({}), (0, ""))


@each(("src/event/x.c", "state/state.h"), ("src/event/x.c", "../views/table.h"),
      ("src/base/x.c", "event/event.h"), ("src/state/model/x.c", "state/sched/cpus.h"),
      ("src/state/sched/x.c", "state/snapshot/snapshot.h"),
      ("src/state/snapshot/x.c", "state/state.h"), ("src/views/x.c", "state/model/thread.h"))
def test_an_include_against_the_flow_fails(case):
    status, said = check_layers({case[0]: f'\n#include "{case[1]}"\n'})
    assert status == 1 and said.startswith(f"{case[0]}:2: ") and said.count("\n") == 1, said


@each(("src/new/x.c", "", "is in no layer"),
      ("src/views/local.mk", "SOURCES += \\\n\tsrc/event/event.h\n", "another folder's"),
      ("src/views/x.c", "struct clock {\n};\n", "share the tag clock"),
      ("src/views/x.c", "enum clock { A };\n", "share the tag clock"),
      ("src/views/clock.c", "", "share the file name clock"))
def test_a_misplaced_file_or_a_shared_name_fails(case):
    status, said = check_layers({case[0]: case[1]})
    assert status == 1 and case[2] in said, said


@each(("1..2\nok 1 a\nok 2 b", 0, "2 passed, 0 failed, 0 skipped"),
      ("1..2\nok 1 a\nnot ok 2 b", 0, "1 passed, 1 failed, 0 skipped"),
      ("1..2\nok 1 a", 0, "1 passed, 1 failed, 0 skipped"),
      ("1..1\nok 1 a", 3, "1 passed, 1 failed, 0 skipped"),
      ("1..2\nok 1 a\nok 2 b # SKIP needs root", 0, "1 passed, 1 failed, 0 skipped"),
      ("1..2\nok 1 a\nok 2 b # SKIP third-party traces: none", 0, "1 passed, 0 failed, 1 skipped"),
      ("1..0 # SKIP needs qemu", 0, "0 passed, 1 failed, 0 skipped"))
def test_the_runner_counts_in_ci(case):
    printed, status, totals = case
    with scratch() as folder:
        write_tree(folder, {"Makefile": "print-%:\n\t@echo $($*)\nOFFLINE_TESTS = fake\n",
                            "fake": f"#!/bin/sh\necho '{printed}'\nexit {status}\n"})
        (folder / "fake").chmod(0o755)
        done = subprocess.run([sys.executable, SOURCE / "tools/run-suite", folder, "offline"],
                              text=True, capture_output=True, env={**os.environ, "CI": "1"},
                              check=False)
    equal((done.stdout.splitlines()[-1], done.returncode), (totals, int(" 0 failed" not in totals)))


FAILS_ONCE = """
import json, harness
tries = []
{mark}
def test_it():
    tries.append(1)
    harness.parse_report(json.dumps({{"lost_events": {lost}, "tables": {{}}}}))
    if len(tries) == 1:
        raise {error}
harness.main()
"""


@each(("@harness.timing_dependent", 1, "AssertionError", True),
      ("@harness.timing_dependent", 0, "AssertionError", False),
      ("@harness.timing_dependent", 1, "RuntimeError", False), ("", 1, "AssertionError", False))
def test_only_a_marked_test_whose_report_shows_loss_repeats(case):
    mark, lost, error, repeats = case
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", FAILS_ONCE.format(mark=mark, lost=lost, error=error)], text=True)
    equal(("# REPEATED it: its report shows lost events" in printed, "not ok" in printed),
          (repeats, not repeats))


def test_a_started_process_takes_its_children_with_it():
    with harness.started("sh", "-c", "sleep 60 & echo $!; wait") as shell:
        child = int(shell.stdout.readline())
    harness.wait_for(lambda: not terminal.alive(child), "the child's end", 10)


harness.main()
