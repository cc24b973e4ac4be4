"""The shipped alert rules fire on trouble and only then, and use series that tracetop has."""
import json
import re
import subprocess

import harness
from harness import RECORDING, equal, run

RULES = harness.SOURCE / "dist/tracetop-alerts.yml"
WEB = 'command="web",role="client",service="10.0.0.7:5432"'
# Each has its series at one sample a minute: healthy for 100 minutes, and then in trouble for 20.
# Then come the labels of its alert, and the summary.
CASES = {
    "TracetopDeadlock": (
        {'findings_active{kind="deadlock"}': "0x50 1 0x48 1x20"},
        {"severity": "critical", "kind": "deadlock"}, "Threads on db-1 are deadlocked."),
    "TracetopFailure": (
        {'findings_total{kind="oom-kill"}': "3x115 4x5", 'findings_total{kind="long-wait"}': "0+1x120"},
        {"severity": "critical", "kind": "oom-kill"}, "db-1 had a finding of kind oom-kill."),
    "TracetopLastingFinding": (
        {'findings_active{kind="slow-disk"}': "0x45 5 0x53 2x20", 'findings_active{kind="hot-code"}': "1x120"},
        {"severity": "warning", "kind": "slow-disk"},
        "db-1 has had findings of kind slow-disk most of the time."),
    "TracetopHeldUp": (
        {'command_held_up_seconds_total{command="web"}': "0+6x99 600+180x20",
         'command_held_up_seconds_total{command="(others)"}': "0+600x120"},
        {"severity": "warning", "command": "web"}, "On average 3 threads of web on db-1 are held up by others."),
    "TracetopSlowReplies": (
        {f"peer_slow_replies_total{{{WEB}}}": "0+6x99 600+300x20",
         'peer_slow_replies_total{command="poller",role="client",service="10.0.0.8:80"}': "0+30x120"},
        {"severity": "warning", "command": "web", "role": "client", "service": "10.0.0.7:5432"},
        "web on db-1 gets 5 slow replies a second from 10.0.0.7:5432."),
    "TracetopMemoryStalls": (
        {"memory_stall_seconds_total{}": "0+1x99 100+120x20"},
        {"severity": "warning"}, "Threads on db-1 lose 2 s a second to memory."),
    "TracetopLosingEvents": (
        {"events_total{}": "0+10000x120", "lost_events_total{}": "0+1x99 100+2000x20"},
        {"severity": "info"}, "tracetop on db-1 loses over 1% of its events; raise --buffer-size."),
    "TracetopStale": (
        {"traced_seconds_total{}": "0+60x99 6000x20"},
        {"severity": "warning"}, "The figures of tracetop on db-1 have stopped advancing."),
}


def promtool_case(alert, series, labels, summary):
    fired = {"exp_labels": {"instance": "db-1", **labels}, "exp_annotations": {"summary": summary}}
    return {
        "interval": "1m",
        "input_series": [{"series": "tracetop_" + name.replace("{", '{instance="db-1",'), "values": values}
                         for name, values in series.items()],
        "alert_rule_test": [{"eval_time": time, "alertname": alert, "exp_alerts": alerts}
                            for time, alerts in (("51m", []), ("95m", []), ("120m", [fired]))],
    }


def test_each_rule_fires_on_its_trouble_and_not_before():
    harness.need_programs("promtool")
    equal(set(re.findall(r"alert: (\w+)", RULES.read_text())), set(CASES), "the rules")
    with harness.scratch() as folder:
        (folder / "test.yml").write_text(json.dumps({
            "rule_files": [str(RULES)], "tests": [promtool_case(name, *case) for name, case in CASES.items()]}))
        done = subprocess.run(["promtool", "test", "rules", folder / "test.yml"], capture_output=True,
                              text=True, check=False)
    equal(done.returncode, 0, f"the exit status ({done.stdout}{done.stderr})")


def test_the_rules_name_only_kinds_that_exist():
    refusal = run("--record=unused", "--trigger=nonsense", RECORDING, status=2).stderr
    kinds = set(refusal.strip().partition("the kinds are ")[2].split(", "))
    named = {kind for listed in re.findall(r'kind[=!]~?"([^"]+)"', RULES.read_text()) for kind in listed.split("|")}
    assert "deadlock" in named
    equal(named - kinds, set(), "the unknown kinds")


harness.main()
