"""Every format says how many rows --limit has left out."""
import re
import subprocess

import harness

ARCHIVE = harness.SOURCE / "tests/data/4d19038/capture.tar.xz"


def test_rows_left_out_are_counted():
    with harness.scratch() as folder:
        subprocess.run(["tar", "-xf", ARCHIVE, "-C", folder], check=True)
        check(lambda *args: harness.run("--summary", "-T", "processes", *args, folder / "capture"))


def check(report):
    whole = harness.parse_report(report("-f", "json").stdout)
    count = len(whole["tables"]["processes"])
    assert count > 3
    harness.equal(whole["rows_over_limit"], {})
    harness.equal(harness.parse_report(report("-f", "json", "--limit=3").stdout)["rows_over_limit"],
                  {"processes": count - 3})
    assert f"the top 3 of {count}" in report("--limit=3").stdout
    assert re.search(f"left out by --limit: {count - 3}$", report("-f", "csv", "--limit=3").stderr)
    assert "--limit" not in report("-f", "csv").stderr


harness.main()
