"""--check, with privileges and without."""
import os
import re
import shutil
import subprocess

import harness
from harness import TRACETOP, equal, main, need_root, run, scratch


def verdicts(text):
    """Each line's name, with its source's before it if it is a feature, and what is said of it."""
    found, source = {}, ""
    for indent, name, said in re.findall(r"^(|  )(\S.*?)  +(yes|no:.*(?:\n {26,}.*)*)$", text, re.M):
        source = source if indent else name
        found[f"{source}/{name}" if indent else name] = " ".join(said.split())
    return found


def check_as_nobody(*capabilities):
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
              f"--inh-caps={granted}", f"--ambient-caps={granted}"] if os.geteuid() == 0 else []
    with scratch() as folder:
        folder.chmod(0o777)
        done = subprocess.run([*prefix, shutil.copy(TRACETOP, folder), "--check"], text=True,
                              env={**os.environ, "HOME": str(folder), "LTTNG_HOME": str(folder)},
                              capture_output=True, timeout=120, check=False)
    return done.returncode, verdicts(done.stdout)


@harness.slow
def test_root_has_both_sources():
    need_root()
    printed = run("--check").stdout
    said = verdicts(printed)
    for name in ("bpf source", "perf source", "bpf source/syscalls and files", "--event",
                 "bpf source/sockets and pipes", "bpf source/CPU samples", "bpf source/arguments at exec",
                 "perf source/users, memory and load", "signals and renice", "bpf source/waits for memory",
                 "perf source/interrupts", "--perf-counter, software", "application counters",
                 "--usdt and functions"):
        equal(said[name], "yes", name)
    assert "use the bpf source" in said["perf source/CPU quota throttling"]
    assert "--debuginfod" in said
    assert "will use the bpf source" in printed
    assert max(map(len, printed.splitlines()[1:])) <= 80, printed


def test_a_plain_user_is_told_what_to_do():
    status, said = check_as_nobody()
    equal(status, 1, "exit status")
    for name in "bpf source", "perf source", "--event":
        assert said[name].startswith("no:") and "sudo" in said[name], said[name]
    equal(said["application counters"], "yes")


def test_one_capability_is_enough_for_counters():
    need_root()
    _, said = check_as_nobody("perfmon")
    equal(said["--perf-counter, software"], "yes")
    assert "CAP_BPF" in said["bpf source"], said["bpf source"]


main()
