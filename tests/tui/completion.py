"""Presses Tab in a real bash and a real zsh."""
import contextlib
import os
import re

import harness
import terminal

COMPLETIONS = harness.SOURCE / "dist/completion"
SHELLS = {
    "bash": (["bash", "--norc"], f"source '{COMPLETIONS}/tracetop'"),
    "zsh": (["zsh", "-f"], f"bindkey -e; fpath=('{COMPLETIONS}' $fpath); "
                           "autoload compinit; compinit -uD"),
}
# What is typed, and what Tab adds to it.
CASES = [
    ("--summ", "ary"),
    ("--ite", "rations="),
    ("--format=j", "son"),
    ("-f prom", "etheus"),
    ("--source b", "pf"),
    ("--perf-counter=maj", "or-faults"),
    ("-T thr", "eads"),
    ("-Tthr", "eads"),
    ("--table=threads,fin", "dings"),
    ("--table=cpus,counters,cgroups,command_changes,c", "ommands"),
    ("-s preemptio", "ns"),
    ("-T disks --sort=in_f", "light"),
    ("--table=cpus,disks -s in_f", "light"),
    ("-T all -s in_f", "light"),
    ("-T cpus -s in_f", ""),
    ("-b -o some-f", "ile"),
    ("--record=some-", "trace"),
    ("-b some-", "trace"),
    ("--delay some-", ""),
    ("-b -- tracetop-test-com", "mand"),
    ("-- cat some-f", "ile"),
]


@contextlib.contextmanager
def shell(name):
    harness.need_programs(name)
    command, setup = SHELLS[name]
    with harness.scratch() as folder:
        (folder / "some-file").touch()
        (folder / "some-trace").mkdir()
        (folder / "tracetop-test-command").touch(0o755)
        env = {"HOME": folder, "PATH": f"{folder}:{os.environ['PATH']}", "INPUTRC": "/dev/null"}
        with terminal.started("env", "-C", folder, *command, size=(200, 100), env=env) as screen:
            screen.keys(f"{setup}; PS1='ready: '", "Enter")
            screen.wait("^ready:$")
            yield screen


def press(screen, typed, *keys):
    """The whole screen once the shell has taken the keys, which the @ after them shows."""
    screen.keys("C-u", "C-l")
    screen.wait(r"\Aready:\n*\Z")
    screen.keys(f"tracetop {typed}", *keys, "@")
    screen.wait("@$")
    return screen.text()


@harness.each(*SHELLS)
def test_completes(name):
    with shell(name) as screen:
        for typed, added in CASES:
            line = re.search("^ready: (.*?)[ ,/]?@$", press(screen, typed, "Tab"), re.M)[1]
            harness.equal(line, f"tracetop {typed}{added}", "the line")


@harness.each(*SHELLS)
def test_lists_what_the_program_takes(name):
    listing = {"bash": "M-?", "zsh": "C-d"}[name]
    with shell(name) as screen:
        for typed in ("--table=", "--format=", "--source=", "--syscalls=", "--stacks=",
                      "-T cpus --sort=", "-b --sort="):
            said = harness.run(*f"{typed}?".split(), status=2).stderr
            valid = re.search("(?:the valid ones are|one of) (.*)", said)[1].split(", ")
            lines = press(screen, typed, listing).splitlines()
            listed = [word for line in lines if not line.startswith("ready:") for word in line.split()]
            harness.equal(sorted(listed), sorted(valid), f"the list for {typed}")


harness.main()
