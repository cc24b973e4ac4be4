"""Thresholds and muted kinds in the settings file, on a recording that has one wait of 20 ms."""
import harness
from harness import equal


def run_with(lines, *options, status=0):
    with harness.scratch() as folder:
        (folder / "config").write_text(f"[findings]\n{lines}\n")
        return harness.run(f"--config={folder}/config", "--summary", "-T", "findings", *options,
                           harness.RECORDING, status=status)


def kinds(lines):
    report = harness.parse_report(run_with(lines, "-f", "json").stdout)
    return [finding["kind"] for finding in harness.rows(report, "findings")]


def test_threshold():
    equal(kinds("long-wait=20ms"), ["lost-events", "long-wait"])
    equal(kinds("long-wait=21ms"), ["lost-events"])
    equal(kinds("Long_Wait = 0.5 s  # as typed"), ["lost-events"])


def test_muting():
    equal(kinds("mute=lost-events"), ["long-wait"])
    text = " ".join(run_with("mute=lost-events, long-wait").stdout.split())
    assert "findings: none Checked: " in text, text
    assert "Muted in the settings: long-wait, lost-events." in text, text


def test_the_screens_keys_share_the_group():
    equal(kinds("sort=kind\nreverse=true"), ["lost-events", "long-wait"])


def test_wrong_lines():
    for line, cause in (("long-wiat=1s", "'long-wiat' is no kind of finding; the kinds are stopped,"),
                        ("mute=stoped", "'stoped' is no kind of finding"),
                        ("long-wait=500", "write a time with its unit"),
                        ("long-wait=0ms", "above 0, such as 20 ms"),
                        ("long-wait=40%", "write a time with its unit"),
                        ("cpu-starved=0.4", "write a whole percentage"),
                        ("crash-loop=-1", "write a whole number"),
                        ("lost-events=3", "to silence it, write mute=lost-events")):
        message = run_with(line, status=2).stderr
        assert "config, line 2: " in message and cause in message, message


harness.main()
