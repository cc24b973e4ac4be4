"""The Locks view, on a workload whose holder is known."""
import json
import subprocess

import harness
import terminal


def test_the_view_names_the_holder_and_enter_opens_it():
    harness.need_root()
    with harness.started(harness.workload("locks"), "hold", "mutex", 400, "-", stdin=subprocess.PIPE) as process:
        cause = json.loads(process.stdout.readline())
        with terminal.tracetop("-d", "0.5", "-p", process.pid, "--syscalls=off", size=(140, 40)) as screen:
            screen.wait("L Locks")
            screen.keys("L")
            screen.wait(rf"{process.pid} locks +mutex +{cause['address']} .* {cause['holder']} reloader +"
                        "reload_config +get_item")
            screen.resize(80, 24)
            screen.wait(r"mutex .* reloader +reload_config")
            screen.keys("Enter")
            screen.wait(rf"(?i)thread.*{cause['holder']}")
            screen.wait("in reload_config < reloader")
            screen.quit()


harness.main()
