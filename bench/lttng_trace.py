#!/usr/bin/env python3
"""Writes a synthetic, syscall-heavy trace as lttng-modules would.

usage: bench/lttng_trace.py FOLDER EVENTS
"""
import importlib
import pathlib
import random
import struct
import sys
from typing import Any

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "lib"))
ctf_writer: Any = importlib.import_module("ctf_writer")
ctf_scenario: Any = importlib.import_module("ctf_scenario")

CPUS = 2
PACKET_EVENTS = 25_000
# Compact timestamps wrap at this, so copies of a packet differ only in their headers.
PACKET_NS = 1 << 27
TIMES_AT, SEQUENCE_AT = 32, 64


def write_trace(folder: pathlib.Path, events: int) -> None:
    """On each CPU a thread reads and writes, and is switched out once in 100 calls."""
    scenario = ctf_scenario.Scenario(ctf_scenario.Dialect(ctf_writer.lttng(per_packet=events)))
    scenario.events.clear()
    chance = random.Random(1)
    for cpu in range(CPUS):
        us = 0
        while len(scenario.events) < PACKET_EVENTS * (cpu + 1):
            scenario.switch(us, cpu, 0, 10 + cpu)
            for call in range(100):
                us += chance.randint(2, 8)
                scenario.enter(us, cpu, ("read", "write")[call % 2], fd=call % 2, count=512)
                us += chance.randint(1, 4)
                scenario.leave(us, cpu, ("read", "write")[call % 2], 512)
            scenario.switch(us + 1, cpu, 1, 0)
            scenario.task(us + 5, cpu, "waking", 10 + cpu, target_cpu=cpu)
            us += 10
    ctf_writer.write(folder, scenario.dialect.style, scenario.events)
    for path in folder.glob("chan_*"):
        packet = bytearray(path.read_bytes())
        with open(path, "wb") as file:
            for i in range(events // len(scenario.events) + 1):
                begin_ns = ctf_scenario.START_NS + i * PACKET_NS
                struct.pack_into("<QQ", packet, TIMES_AT, begin_ns, begin_ns + PACKET_NS)
                struct.pack_into("<Q", packet, SEQUENCE_AT, i)
                file.write(packet)


if __name__ == "__main__":
    write_trace(pathlib.Path(sys.argv[1]), int(sys.argv[2]))
