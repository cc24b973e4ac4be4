"""./run, in a tree whose build, installer and sudo only say that they were called."""
import os
import pty
import shutil
import subprocess

import harness
from harness import SOURCE, TRACETOP, each, equal

BUILDS = "echo 'Building in there'; for n in 1 2 3; do echo \"  CC       src/$n.o\"; done"
NEEDED = ("bash", "dirname", "find", "grep", "mktemp", "realpath", "rm", "tail", "tee", "wc")


def run(folder, *args, build="", **options):
    """Its PATH has no lttng-sessiond, as on a fresh machine."""
    scripts = {
        "tools/build": build, "tools/install-deps": 'echo "install $*"', "bin/sudo": "echo sudo",
        "build/tracetop": f'[ "$1" != --help ] || exec "{TRACETOP}" --help; echo tracetop',
        **{name: "" for name in ("build/Makefile", "src/1.c", "src/2.c", "src/3.c", "lib/4.c")}}
    for name, text in scripts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    for program in NEEDED:
        (folder / "bin" / program).symlink_to(shutil.which(program))
    return subprocess.run([shutil.copy(SOURCE / "run", folder), *args], cwd=folder, text=True,
                          env={**os.environ, "PATH": str(folder / "bin"), "TMPDIR": str(folder)},
                          check=False, stdout=subprocess.PIPE,
                          **{"stderr": subprocess.PIPE, **options})


# "src" exists, and so might be taken for a trace.
@each(("", "live"), ("--user src -bn 1", "live"), ("-o src -- ls src -u", "live"),
      ("--ust=a:b", "ust live"), ("--comm src -bu a:b", "ust live"), ("-ua:b -n1", "ust live"),
      ("--comm -u", "live"), ("-b src", ""), ("-n1 src", ""), ("--ust a:b net://box", ""),
      ("-u a:b -V", ""))
def test_it_installs_and_takes_privileges_as_the_options_need(case):
    arguments, needs = case
    with harness.scratch() as folder:
        done = run(folder, *arguments.split())
    expected = ["install ust"] * ("ust" in needs)
    expected += ["sudo" if "live" in needs and os.geteuid() else "tracetop"]
    equal((done.stdout.splitlines(), done.stderr, done.returncode), (expected, "", 0))


def test_a_build_prints_one_line_and_its_warnings():
    with harness.scratch() as folder:
        done = run(folder, "-V", build=f"{BUILDS}; echo 'configure: WARNING: no clang' >&2")
        equal(list(folder.glob("*.log")), [])
    equal((done.stdout, done.stderr),
          ("tracetop\n", "Building tracetop\nconfigure: WARNING: no clang\n"))


def test_a_terminal_sees_the_line_change_and_go():
    ours, theirs = pty.openpty()
    with harness.scratch() as folder, open(ours, "rb") as screen, open(theirs, "wb") as terminal:
        run(folder, "-V", build=BUILDS, stderr=terminal)
        os.write(theirs, b"\n")
        equal(screen.readline().decode().split("\r\033[K"),
              ["", *(f"Building tracetop: {n}%" for n in (0, 25, 50, 75)), "\r\n"])


def test_a_failed_build_shows_its_error_and_keeps_its_log():
    with harness.scratch() as folder:
        done = run(folder, build=f"{BUILDS}; echo '3.c: error: no' >&2; exit 2")
        (log,) = folder.glob("*.log")
        assert "src/1.o" in log.read_text()
    equal((done.stdout, done.returncode), ("", 1))
    assert "error: no" in done.stderr and str(log) in done.stderr and "CC" not in done.stderr, done.stderr


harness.main()
