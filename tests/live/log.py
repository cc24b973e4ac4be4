"""--log on this machine: an incident is found afterwards, and the log outlives its writer's troubles."""
import contextlib
import json
import pathlib
import re
import signal
import struct
import subprocess
import sys

import harness
import terminal
from harness import equal, run, wait_for

UNIT = (harness.SOURCE / "dist/tracetop-log.service.in").read_text()
HEADER_BYTES = 32
RECORD = struct.Struct("<III")
INTERVAL_RECORD = 1


@contextlib.contextmanager
def logging(folder, *options, prefix=()):
    """Gives the process, and functions that read what it has printed and complained of."""
    harness.need_root()
    with harness.scratch() as streams, open(streams / "out", "wb") as out, open(streams / "err", "wb") as err:
        with harness.started(*prefix, harness.TRACETOP, f"--log={folder}", "-d", "250ms", *options,
                             stdout=out, stderr=err) as process:
            yield process, (streams / "out").read_text, (streams / "err").read_text


def logged(folder):
    """The reports of the log as it is now."""
    done = subprocess.run([harness.TRACETOP, folder, "-f", "json", "-T", "cpus"], capture_output=True,
                          text=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def interval_count(folder):
    """Counts the records of the log's files, which is cheap enough to poll."""
    count = 0
    for file in folder.glob("*.ttlog"):
        data, offset = file.read_bytes(), HEADER_BYTES
        while offset + RECORD.size <= len(data):
            _, kind, size = RECORD.unpack_from(data, offset)
            offset += RECORD.size + size
            count += kind == INTERVAL_RECORD and offset <= len(data)
    return count


def pass_intervals(folder, count):
    wanted = interval_count(folder) + count
    wait_for(lambda: interval_count(folder) >= wanted, f"{count} more intervals in the log", 90)


def stop(process):
    process.send_signal(signal.SIGTERM)
    equal(process.wait(60), 0, "the exit status")


def stage_incident(folder, printed):
    """Gives the holder's id if its worst moment has stacks, which it lacks while tracetop still reads symbols."""
    with harness.started(harness.workload("locks"), "hold", "mutex", 400, "-", stdin=subprocess.PIPE) as load:
        tid = json.loads(load.stdout.readline())["holder"]
        wait_for(lambda: re.search(rf"^20.* contended-lock: .*reloader \({tid}\)", printed(), re.M),
                 "a line for the finding", 60)
        pass_intervals(folder, 5)
    pass_intervals(folder, 5)
    found = harness.rows(harness.summary(folder)[0], "findings", kind="contended-lock", cause_tid=tid)
    return found and all(finding["function"] == "reload_config" for finding in found) and tid


def test_an_incident_is_found_afterwards_from_the_findings_view():
    """The writer has only the capabilities of the service."""
    harness.need_programs("setpriv")
    kept = re.search(r"^CapabilityBoundingSet=(.*)", UNIT, re.M)[1].lower().split()
    confined = ("setpriv", "--no-new-privs", "--bounding-set=-all," + ",".join("+" + name[4:] for name in kept))
    with harness.scratch() as folder:
        with logging(folder, "-f", "findings", "--comm=locks", prefix=confined) as (writer, printed, _):
            pass_intervals(folder, 1)
            tid = wait_for(lambda: stage_incident(folder, printed), "an incident with its stacks", 120)
            holder = f"reloader \\({tid}\\)"
            stop(writer)
        with logging(folder, "-f", "findings", "--comm=locks") as (writer, _, _):
            pass_intervals(folder, 1)
            with terminal.tracetop(folder, size=(160, 50)) as screen:
                screen.wait("END OF LOG")
                screen.keys("0", "/", f"held by reloader ({tid})", "Enter")
                screen.wait(f"Earlier, newest first(.*\n)+.*contended-lock(.*\n)+.*{holder}")
                screen.keys("Enter")
                screen.wait(f"  LOG 20(.*\n)+.*From the victim to the root(.*\n)+.*{holder}.* in reload_config")
                screen.quit()
            stop(writer)


def test_the_log_has_what_was_reported():
    harness.need_root()
    with harness.scratch() as folder:
        options = ("-T", "all,stacks")
        live, _ = harness.reports(f"--log={folder}", "--log-size=1000000G", "-d", "200ms", *options, "--",
                                  sys.executable, "-c", "import time; sum(range(10**7)); time.sleep(0.5)")
        read, _ = harness.reports(folder, *options)
        equal(len(read), len(live), "the number of intervals")
        assert any(report["tables"]["stacks"] for report in live)
        for actual, expected in zip(read, live):
            for name, rows in expected["tables"].items():
                equal(sorted(map(json.dumps, actual["tables"][name])), sorted(map(json.dumps, rows)), name)


def test_sigkill_loses_nothing_that_was_written_and_frees_the_folder():
    with harness.scratch() as folder:
        with logging(folder, "-f", "findings") as (writer, _, _):
            pass_intervals(folder, 3)
            before = logged(folder)
            assert len(before) >= 3
            assert "another tracetop is logging" in run(f"--log={folder}", "-n", 1, status=1).stderr
            writer.kill()
            writer.wait()
        after = logged(folder)
        equal(after[:len(before)], before)
        wait_for(lambda: not subprocess.run(["flock", "-n", folder, "true"], check=False).returncode,
                 "the lock to go")
        run(f"--log={folder}", "-d", "100ms", "-n", 2)
        equal(len(logged(folder)), len(after) + 2)


def test_a_full_disk_does_not_end_it():
    harness.need_root()
    with harness.scratch() as disk:
        mounted = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=32m none "$0" && exec "$@"', disk)
        with logging(disk / "log", "-f", "findings", prefix=mounted) as (writer, _, complaints):
            inside = pathlib.Path(f"/proc/{writer.pid}/root{disk}")
            wait_for(lambda: logged(inside / "log"), "the first interval", 60)
            with open(inside / "filler", "wb", 0) as filler:
                def fill():
                    with contextlib.suppress(OSError):
                        while filler.write(bytes(1 << 20)):
                            pass
                    return "No space left on device" in complaints()

                wait_for(fill, "a notice of the full disk", 60)
            before = logged(inside / "log")
            assert before
            (inside / "filler").unlink()
            wait_for(lambda: "writing again" in complaints(), "a notice that it goes on", 60)
            wait_for(lambda: logged(inside / "log")[-1]["end_ns"] > before[-1]["end_ns"], "new intervals")
            stop(writer)


def test_the_screen_steps_back_into_its_packed_history():
    """Only a few intervals stay unpacked in an eighth of this size."""
    harness.need_root()
    with harness.started(harness.workload("locks"), "hold", "mutex", 50, "-", stdin=subprocess.PIPE) as load:
        load.stdout.readline()
        with terminal.tracetop("-d", "200ms", "--history=20s", "--history-size=1M", "-p", load.pid,
                               size=(120, 30)) as screen:
            screen.wait(f"^ +{load.pid} .*locks")
            screen.keys("p")
            screen.wait(r"PAUSED -([4-9]|\d\d)[\d.]* s")
            screen.keys("{", "Right")
            screen.wait(f"PAUSED -(.*\n)+ +{load.pid} .*locks")
            screen.quit()


harness.main()
