"""A recording whose events or fields are not this version's plays without them, and is not damaged."""
import re
import shutil

import harness
from harness import equal, row


def play(edit):
    with harness.scratch() as folder:
        shutil.copytree(harness.RECORDING, folder / "copy", copy_function=shutil.copyfile)
        metadata = folder / "copy/kernel/metadata"
        metadata.write_text(edit(metadata.read_text()))
        done = harness.run("--summary", "-f", "json", "-T", "all", folder / "copy")
    return harness.parse_report(done.stdout), done.stderr


def as_unknown(name):
    """Gives the class a layout number that no version has."""
    return lambda text: re.sub(rf'(/\* class \d+) \d+( .*\nevent {{\n\tname = "{name}")', r"\1 200\2", text)


@harness.each("tracetop_steal", "tracetop_stack", "shop:order")
def test_an_unknown_event_is_left_out_and_named_once(name):
    whole, _ = play(str)
    report, errors = play(as_unknown(name))
    equal(len(errors.splitlines()), 1, errors)
    assert "newer tracetop" in errors and name in errors, errors
    equal(report["events"], whole["events"] - (name == "shop:order"))
    for key in ("end_ns", "lost_events"):
        equal(report[key], whole[key], key)
    equal(report["tables"]["threads"], whole["tables"]["threads"])


def test_an_unknown_field_is_passed_over_and_a_missing_one_is_zero():
    whole, _ = play(str)
    report, errors = play(lambda text: text.replace("_total_ns;", "_renamed_ns;"))
    equal(errors, "")
    equal([row(r, "cpus", cpu=0)["steal_ns"] for r in (whole, report)], [5000, 0])
    equal(report["tables"]["threads"], whole["tables"]["threads"])


harness.main()
