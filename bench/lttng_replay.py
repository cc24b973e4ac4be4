#!/usr/bin/env python3
"""Replays a synthetic, syscall-heavy LTTng kernel trace beside babeltrace2, and prints the ratio.

usage: bench/lttng_replay.py TRACETOP
"""
import importlib
import json
import os
import pathlib
import random
import resource
import struct
import subprocess
import sys
import tempfile
from typing import Any

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "lib"))
ctf_writer: Any = importlib.import_module("ctf_writer")
ctf_story: Any = importlib.import_module("ctf_story")

CPUS = 2
PACKET_EVENTS = 25_000
# Compact timestamps wrap at this, so copies of a packet differ only in their headers.
PACKET_NS = 1 << 27
TIMES_AT, SEQUENCE_AT = 32, 64
ROUNDS = 3


def write_trace(folder: pathlib.Path, events: int) -> None:
    """On each CPU a thread reads and writes, and is switched out once in 100 calls."""
    story = ctf_story.Story(ctf_story.Dialect(ctf_writer.lttng(per_packet=events)))
    story.events.clear()
    chance = random.Random(1)
    for cpu in range(CPUS):
        us = 0
        while len(story.events) < PACKET_EVENTS * (cpu + 1):
            story.switch(us, cpu, 0, 10 + cpu)
            for call in range(100):
                us += chance.randint(2, 8)
                story.enter(us, cpu, ("read", "write")[call % 2], fd=call % 2, count=512)
                us += chance.randint(1, 4)
                story.leave(us, cpu, ("read", "write")[call % 2], 512)
            story.switch(us + 1, cpu, 1, 0)
            story.task(us + 5, cpu, "waking", 10 + cpu, target_cpu=cpu)
            us += 10
    ctf_writer.write(folder, story.dialect.style, story.events)
    for path in folder.glob("chan_*"):
        packet = bytearray(path.read_bytes())
        with open(path, "wb") as file:
            for i in range(events // len(story.events) + 1):
                begin_ns = ctf_story.START_NS + i * PACKET_NS
                struct.pack_into("<QQ", packet, TIMES_AT, begin_ns, begin_ns + PACKET_NS)
                struct.pack_into("<Q", packet, SEQUENCE_AT, i)
                file.write(packet)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str) -> tuple[float, float, bytes]:
    """The least CPU time of some rounds, the peak memory in MiB, and the output."""
    best = float("inf")
    with tempfile.NamedTemporaryFile("r") as peak:
        for _ in range(ROUNDS):
            before = children_cpu_seconds()
            output = subprocess.check_output(["time", "-f", "%M", "-o", peak.name, *command])
            best = min(best, children_cpu_seconds() - before)
        return best, int(peak.read()) / 1024, output


def replay(tracetop: str, folder: pathlib.Path, events: int) -> float:
    write_trace(folder, events)
    seconds, mib, output = measure(tracetop, "--summary", "-f", "json", "-T", "all", str(folder))
    count = json.loads(output)["events"]
    print(f"tracetop: {count} events in {seconds:.3f} s, {seconds * 1e9 / count:.1f} ns each, "
          f"{mib:.1f} MiB")
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        tracetop = os.path.abspath(sys.argv[1])
        replay(tracetop, folder / "short", 500_000)
        ours = replay(tracetop, folder / "long", 5_000_000)
        theirs = measure("babeltrace2", "-o", "dummy", str(folder / "long"))[0]
    print(f"babeltrace2 -o dummy: {theirs:.3f} s; tracetop is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
