"""The size of a log and of the history beside four busy servers, and how soon a day's log opens."""
import contextlib
import os
import pathlib
import statistics
import struct
from collections.abc import Iterator

import servers
from tools import output, running, timed

DAY_S = 86400
HISTORY_S = 600
LOG_FILE_INTERVALS = 120
# At 1 s, a log of this size has the budget for each interval that the default history has.
LIKE_HISTORY = "9600M"
HEADER_BYTES = 32
RECORD = struct.Struct("<III")
INTERVAL_RECORD = 1
JAVA = """import java.util.*;
public class Main {
    public static void main(String[] args) {
        Map<Integer, String> cache = Collections.synchronizedMap(new HashMap<>());
        for (int i = 0; i < 8; i++)
            new Thread(() -> {
                for (Random random = new Random();; java.util.concurrent.locks.LockSupport.parkNanos(2000000))
                    for (int n = 0; n < 500; n++)
                        cache.put(random.nextInt(50000), "value " + random.nextLong());
            }).start();
    }
}
"""


@contextlib.contextmanager
def busy_servers(scratch: pathlib.Path) -> Iterator[None]:
    """Redis, nginx and Postgres, each saturated by its client, and a JVM that makes garbage."""
    (scratch / "Main.java").write_text(JAVA)
    with contextlib.ExitStack() as stack:
        stack.enter_context(running([["java", "-Xmx128m", scratch / "Main.java"]], 0))
        for load in servers.pgbench, servers.nginx, servers.redis:
            folder = scratch / f"log-{load.__name__}"
            folder.mkdir()
            stack.enter_context(load(folder))
        yield


def interval_sizes(file: pathlib.Path) -> list[int]:
    data, offset, sizes = file.read_bytes(), HEADER_BYTES, []
    while offset + RECORD.size <= len(data):
        _, kind, size = RECORD.unpack_from(data, offset)
        if kind != INTERVAL_RECORD:
            break
        sizes.append(RECORD.size + size)
        offset += RECORD.size + size
    return sizes


def write_log(tracetop: pathlib.Path, folder: pathlib.Path, interval_s: int, size: str) -> pathlib.Path:
    output([tracetop, f"--log={folder}", f"--log-size={size}", "-d", interval_s, "-n", LOG_FILE_INTERVALS,
            "-f", "findings"])
    return folder


def steady_interval_bytes(log: pathlib.Path) -> float:
    """The last intervals, by when thinning has settled, and their share of a file's first one and its index."""
    file = min(log.iterdir())
    sizes = interval_sizes(file)
    fixed = sizes[0] + file.stat().st_size - sum(sizes)
    return statistics.mean(sizes[-len(sizes) // 4:]) + fixed / len(sizes)


def day_of(log: pathlib.Path, day: pathlib.Path) -> pathlib.Path:
    """As many intervals as a day has at 5 s, made by repeating the first file."""
    file = min(log.iterdir())
    day.mkdir()
    for number in range(1, DAY_S // 5 // len(interval_sizes(file)) + 1):
        os.link(file, day / f"{number:010}.ttlog")
    return day


def measure(tracetop: pathlib.Path, scratch: pathlib.Path) -> dict[str, float]:
    """MB for a day at 5 s, MiB for 10 minutes at 1 s, and seconds to open a day and show its last interval."""
    with busy_servers(scratch):
        log = write_log(tracetop, scratch / "log-5s", 5, "1G")
        history = write_log(tracetop, scratch / "log-1s", 1, LIKE_HISTORY)
    day = day_of(log, scratch / "log-day")
    return {
        "day_mb": steady_interval_bytes(log) * DAY_S / 5 / 1e6,
        "history_mib": steady_interval_bytes(history) * HISTORY_S / 2**20,
        "open_s": timed([tracetop, day, "--from=-1ms", "-n", 1, "-T", "processes,findings"]),
    }
