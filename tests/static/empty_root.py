"""The file of tools/build-static, in a root that has only it, the kernel's folders and /etc/passwd.

TRACETOP_BUILD names the folder that holds the file. The stage "static" of CI runs this.
"""
import contextlib
import os
import re
import signal
import subprocess

import guest
import harness
import terminal
from stack_cases import build, time_in

USER, UID = "ada", 4242
# The mounts are private, and go with the process.
ENTER = f"""root=$0 program=$1; shift
mount -t tmpfs -o mode=755 root "$root"; cp -r "$root.etc" "$root/etc"; cd "$root"
cp "$program" tracetop; echo {USER}:x:{UID}:{UID}::/:/bin/sh >etc/passwd
for folder in dev proc sys; do mkdir $folder; mount --rbind /$folder $folder; done
exec chroot . /tracetop "$@"
"""


def prepare(folder):
    """For the guest, where emulation makes libc's debug information too slow to read."""
    build(folder, "-static")
    folder.chmod(0o755)


@contextlib.contextmanager
def empty_root(etc=None):
    """The command that runs tracetop there. `etc` has the names and bytes of more files."""
    harness.need_root()
    with harness.scratch() as folder:
        (folder / "root").mkdir()
        (folder / "root.etc").mkdir()
        for name, content in (etc or {}).items():
            (folder / "root.etc" / name).write_bytes(content)
        yield ["unshare", "--mount", "sh", "-ec", ENTER, str(folder / "root"), harness.TRACETOP]


def spinner():
    """A process of USER's, which runs in heavy() below main()."""
    return harness.started("./stack_loads", "three-to-one", 600_000, user=UID)


def options(process):
    return ["-p", str(process.pid), "--syscalls=off", "--max-overhead=100", "-d", "500ms"]


def await_report(command, condition, what):
    """The spinner is stopped until the first report, or it would double the guest's slow start."""
    with spinner() as process:
        process.send_signal(signal.SIGSTOP)
        with harness.started(*command, *options(process), "-f", "json", "-n", 480) as tracetop:
            for line in tracetop.stdout:
                process.send_signal(signal.SIGCONT)
                if condition(report := harness.parse_report(line)):
                    return report
            raise AssertionError(f"tracetop ended with {tracetop.wait()} before it showed {what}")


def shows_user(report):
    return harness.rows(report, "processes", user=USER)


def test_a_function_and_a_user_are_named():
    with empty_root() as command:
        report = await_report([*command, "-T", "stacks,processes"],
                              lambda r: time_in(r, "cpu", "heavy", "main") and shows_user(r),
                              f"heavy() and {USER}")
        harness.equal(report["source"], guest.SOURCES[0], "the source")


def test_users_come_from_passwd_whatever_nsswitch_says():
    with empty_root({"nsswitch.conf": b"passwd: ldap\n"}) as command:
        await_report([*command, f"--user={USER}"], shows_user, USER)


@harness.each("tmux-256color", "xterm-kitty")
def test_the_screen_is_drawn_in_colour(term):
    with empty_root() as command, spinner() as process:
        with terminal.started(*command, *options(process), size=(160, 45),
                              env={"TERM": term}) as screen:
            screen.wait(rf"\b{USER}\b.*stack_loads", timeout=120)
            screen.until(lambda _: re.search(r"\033\[(\d+;)*[34][0-8][;m]", screen.text(styled=True)),
                         "a colour")
            screen.quit()


@harness.each("utf-16", "latin-1")
def test_settings_are_decoded_without_modules(encoding):
    with empty_root({"settings": "[tracetop]\ninterval=d\xe9lai\n".encode(encoding)}) as command:
        said = harness.run(*command[1:], "--config=/etc/settings", "-n1", program=command[0],
                           status=2).stderr
        assert re.search("line 2: 'd.+lai' is no interval", said), said


def test_it_says_why_it_downloads_no_symbols():
    with empty_root() as command, spinner() as process:
        with harness.started(*command, *options(process), "--debuginfod", "-T", "functions", "-n", 240,
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tracetop:
            assert any("a static tracetop cannot load libdebuginfod" in line for line in tracetop.stderr)


if __name__ == "__main__":
    with harness.scratch() as current:
        build(current)
        current.chmod(0o755)
        os.chdir(current)
        harness.main()
