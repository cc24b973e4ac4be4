# SPDX-License-Identifier: MIT
"""--compare between recordings of two versions of a program."""
import json
import shutil
import sys

import harness
from harness import equal, row, rows, run, scratch
from kernel import EXACT

# The new version makes a thousand more requests, and then has a hot function in the kernel.
PROGRAM = """
import os, socket, sys, time
new = sys.argv[1] == "new"
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
server = listener.accept()[0]
for _ in range(1000 * new):
    client.send(bytes(100))
    server.recv(100, socket.MSG_WAITALL)
while new and time.process_time() < 1:
    os.getrandom(1 << 20)
time.sleep(0.3)
print(listener.getsockname()[1])
"""


def test_it_names_the_function_the_syscall_and_the_peer():
    harness.need_root()
    with scratch() as folder:
        shutil.copy(sys.executable, folder / "tt-versions")
        for version in "old", "new":
            port = run("-o", "/dev/null", f"--record={folder}/{version}", "--compress", *EXACT,
                       "--", folder / "tt-versions", "-c", PROGRAM, version,
                       prefix=("env", f"PYTHONHOME={sys.base_prefix}")).stdout.strip()
        report = json.loads(run("-f", "json", "--comm=tt-versions", f"--compare={folder}/old", folder / "new").stdout)
    seconds = (report["end_ns"] - report["start_ns"]) / harness.S
    assert row(report, "command_changes", comm="tt-versions")["cpu_percent"] * seconds > 80
    sends = row(report, "syscall_changes", name="sendto")
    equal((sends["before_rate"], round(sends["change_rate"] * seconds)), (0, 1000), "the sends")
    peer = row(report, "peer_changes", role="client", address=f"127.0.0.1:{port}")
    equal((peer["before_byte_rate"], round(peer["change_byte_rate"] * seconds, -3)), (0, 100_000), "the bytes")
    assert any("random" in r["function"] and r["change_total_cpu_percent"] * seconds > 40
               for r in rows(report, "function_changes")), rows(report, "function_changes")[:10]


harness.main()
