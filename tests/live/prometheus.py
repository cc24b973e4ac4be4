# SPDX-License-Identifier: MIT
"""The Prometheus format, against promtool and a real server and node_exporter on 127.0.0.1."""
import json
import re
import socket
import subprocess
import sys
import urllib.parse
import urllib.request

import harness
from harness import equal
from kernel import EXACT

# Writes 12,345 bytes under a name that needs every kind of escape.
WORKER = r"""
import ctypes, os, sys
ctypes.CDLL(None).prctl(15, b'w"\\\n\xff')
os.write(os.open(os.devnull, os.O_WRONLY), bytes(12345))
sys.stdin.read()
"""
# A server that answers at once, and then takes 2.5 s.
SLOW_REPLY = """
import os, socket, time
listener = socket.create_server(("127.0.0.1", 0))
if not os.fork():
    connection = listener.accept()[0]
    while request := connection.recv(1):
        time.sleep(2.5 if request == b"s" else 0)
        connection.send(b"a")
    os._exit(0)
with socket.create_connection(listener.getsockname()) as client:
    for request in [b"q"] * 100 + [b"s", b"q"]:
        client.send(request)
        client.recv(1)
        time.sleep(0.01)
os.wait()
"""
LABEL = 'w"\\\\x0a\\xff'
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def exporter(path, *args):
    return harness.started(harness.TRACETOP, "-f", "prometheus", "-d", "100ms", "-o", path,
                           *EXACT, *args, stdin=subprocess.PIPE)


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if line and line[0] != "#"]
    equal(len(dict(pairs)), len(pairs), "the number of distinct series")
    return {series: float(number) for series, number in pairs}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def test_promtool_has_no_complaint():
    harness.need_root()
    harness.need_programs("promtool")
    text = harness.run("--summary", "-f", "prometheus", "--", sys.executable, "-c", WORKER).stdout
    assert "tracetop_command_latency_seconds_bucket{" in text
    done = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=False,
                          capture_output=True)
    equal((done.returncode, done.stdout + done.stderr), (0, ""))


def test_the_series_of_the_alert_rules_show_an_incident():
    harness.need_root()
    text = harness.run("--summary", "-f", "prometheus", *EXACT, "--", sys.executable, "-c", SLOW_REPLY).stdout
    found = samples(text)
    rules = (harness.SOURCE / "dist/tracetop-alerts.yml").read_text()
    equal(set(re.findall(r"tracetop_\w+", rules)) - {series.split("{")[0] for series in found}, set(),
          "the series that are missing")

    def total(start):
        return sum(number for series, number in found.items() if series.startswith(f"tracetop_{start}"))

    assert total("peer_slow_replies_total") >= 1
    assert total('findings_total{kind="slow-reply"') + total('findings_total{kind="unread-data"') >= 1
    assert total("command_held_up_seconds_total") > 0.5
    equal(total('findings_total{kind="deadlock"'), 0, "the deadlocks")
    with open("/proc/meminfo", encoding="ascii") as meminfo:
        equal(found["tracetop_memory_size_bytes"], 1024 * int(meminfo.readline().split()[1]), "the memory")


def test_the_file_is_always_whole_bounded_and_never_goes_back():
    harness.need_root()
    churn = "for i in $(seq 12); do printf name$i >/proc/$$/comm; sleep 0.15; done"
    with harness.scratch() as folder:
        path, before, versions = folder / "t.prom", {}, set()
        with exporter(path, "--limit=4", "--", "sh", "-c", churn) as top:
            harness.wait_for(path.exists, "the first report")
            while top.poll() is None:
                text = path.read_text()
                assert text.endswith("\n\n"), "a report cut short"
                equal([p.name for p in folder.glob("*.prom")], ["t.prom"])
                now = samples(text)
                for series, number in now.items():
                    if series.split("{")[0].endswith(("_total", "_bucket", "_sum", "_count")):
                        assert number >= before.get(series, 0), series
                assert sum(s.startswith("tracetop_command_switches") for s in now) <= 4 + 1
                before.update(now)
                versions.add(now["tracetop_traced_seconds_total"])
            equal(top.returncode, 0)
        assert len(versions) >= 3, versions
        assert before['tracetop_command_switches_total{command="(others)"}'] > 0
        equal(list(folder.iterdir()), [path])


@harness.slow
def test_through_node_exporter_and_prometheus():
    harness.need_root()
    harness.need_programs("prometheus", "prometheus-node-exporter")
    node, server = free_address(), free_address()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{server}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with opener.open(url, timeout=10) as answer:
                return json.load(answer)["data"]["result"]
        except OSError:
            return None

    with harness.scratch() as folder:
        (folder / "config.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [node]}]}]}))
        with exporter(folder / "t.prom", "--", sys.executable, "-c", WORKER), \
             harness.started("prometheus-node-exporter", f"--web.listen-address={node}",
                             "--collector.disable-defaults", "--collector.textfile",
                             f"--collector.textfile.directory={folder}", **QUIET), \
             harness.started("prometheus", f"--web.listen-address={server}",
                             f"--config.file={folder}/config.yml",
                             f"--storage.tsdb.path={folder}/data", **QUIET):
            (found,) = harness.wait_for(
                lambda: query('tracetop_command_io_bytes_total{direction="write"} > 0'),
                "a scrape", timeout=60)
            equal((found["metric"]["command"], found["value"][1]), (LABEL, "12345"))
            equal(query("node_textfile_scrape_error")[0]["value"][1], "0")
            assert query("histogram_quantile(0.99, tracetop_command_latency_seconds_bucket) > 0")


harness.main()
