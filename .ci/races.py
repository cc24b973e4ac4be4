# SPDX-License-Identifier: MIT
"""usage: races.py TRACETOP ARGUMENT...

Works every view of a tracetop built with ThreadSanitizer, and fails with what that reports.
"""
import pathlib
import sys
import tempfile
import time

import harness
import terminal

# Between them these make every request of the capture thread, and read every kind of snapshot.
TOUR = [*(key for view in "123456789" for key in (view, "Enter", "Enter", "Escape", "Escape")),
        "1", "c", "t", "Enter", "Escape", "c", "p", "Left", "{", "Right", "}", "p", "r", "w", "!",
        "Escape", "2"]


def work(program: str, arguments: list[str], folder: pathlib.Path) -> None:
    options = f"log_path={folder}/race halt_on_error=1 history_size=7"
    with terminal.started("env", "-C", folder, program, "-d", "0.3", "--history=2s", *arguments,
                          size=(160, 50), env={"TSAN_OPTIONS": options}) as screen:
        screen.until(lambda text: "COMMAND" in text or not screen.running(), "the first view", 120)
        for key in TOUR:
            screen.keys(key)
            time.sleep(0.15)
        screen.quit()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        script = '"$0" chain 50; "$0" churn 20 500; "$0" contend 300; "$1" 1'
        with harness.started("timeout", "120", "sh", "-c", f"while :; do {script}; done >/dev/null",
                             harness.workload("load"), harness.BUILD / "examples/shop") as load:
            try:
                work(sys.argv[1], sys.argv[2:], folder)
            finally:
                load.terminate()
                load.wait()
                if reports := "".join(log.read_text() for log in folder.glob("race.*")):
                    sys.exit(reports)


if __name__ == "__main__":
    main()
