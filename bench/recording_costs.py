"""How large a recording is, and how fast events may come before a compressed one loses any."""
import json
import pathlib
import shutil
from dataclasses import dataclass

import servers
from tools import Command, output, running

STORM: Command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1"]


@dataclass
class Recording:
    bytes_an_event: float
    events_a_second: float
    lost_events: int


def record(tracetop: pathlib.Path, scratch: pathlib.Path, seconds: int, *options: str) -> Recording:
    """The figures are those of the replay, so they count what the disk or the compressor lost too."""
    folder = scratch / "recording"
    summary: Command = [tracetop, "--summary", "-f", "json", "-T", "cpus"]
    output([*summary, "-n", seconds, "--syscalls=on", f"--record={folder}", "--record-size=4G", *options])
    report = json.loads(output([*summary, folder]))
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return Recording(size / report["events"], 1e9 * report["events"] / (report["end_ns"] - report["start_ns"]),
                     report["lost_events"])


def measure(tracetop: pathlib.Path, scratch: pathlib.Path, seconds: int = 5) -> dict[str, Recording]:
    """Saturated Redis, plain and compressed, and a storm of syscalls, compressed."""
    with servers.redis(scratch):
        recordings = {"plain": record(tracetop, scratch, seconds),
                      "compressed": record(tracetop, scratch, seconds, "--compress")}
    with running([STORM]):
        return {**recordings, "storm": record(tracetop, scratch, seconds, "--compress")}
