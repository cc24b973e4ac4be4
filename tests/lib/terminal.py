"""Runs a program on a terminal, which is a tmux server of its own, and reads the screen.

    with terminal.tracetop("-d", "0.2") as screen:
        screen.wait("COMMAND")
        screen.keys("2", "/", "victim", "Enter")
        screen.wait("victim")
        screen.quit()
"""
import contextlib
import os
import re
import shlex
import signal
import subprocess

import harness

# The program runs in a shell that outlives it, so that the tests see what it leaves behind.
WRAPPER = """cd {folder}; stty -g >modes.before; trap : INT
sh -c 'echo $$ >pid.new; mv pid.new pid; cd "$0"; exec "$@"' {cwd} {command}
echo $? >status.new; stty -g >modes.after; mv status.new status; exec sleep 600
"""


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *args, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *args]
        return subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                              capture_output=True, encoding="utf-8", errors="replace", check=check,
                              timeout=60).stdout

    def keys(self, *keys):
        """Each is a name that tmux knows ("Enter", "Escape", "F2", "C-z"), or else text to type."""
        for key in keys:
            self.tmux("send-keys", "--", key)

    def click(self, y, x, button=0):
        """At a cell counted from 0. Buttons 64 and 65 are the wheel, up and down."""
        report = f"\033[<{button};{x + 1};{y + 1}"
        self.tmux("send-keys", "-l", report + "M" + (report + "m" if button < 64 else ""))

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def text(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def lines(self):
        return self.text().splitlines()

    def flag(self, name):
        """One of tmux's format variables, such as "alternate_on"."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def until(self, condition, what, timeout=30):
        """Waits until the condition holds of the screen's text, and returns what it gave."""
        try:
            return harness.wait_for(lambda: condition(self.text()), what, timeout)
        except AssertionError as failure:
            raise AssertionError(f"{failure}, on this screen:\n{self.text()}") from None

    def wait(self, pattern, timeout=30):
        """Waits for a regular expression, in which ^ and $ match at each line. Returns the match."""
        return self.until(lambda text: re.search(pattern, text, re.M), repr(pattern), timeout)

    def wait_gone(self, pattern, timeout=30):
        self.until(lambda text: not re.search(pattern, text, re.M), f"no {pattern!r}", timeout)

    def read(self, name):
        harness.wait_for((self.folder / name).exists, f"the program's {name}")
        return (self.folder / name).read_text()

    def pid(self):
        return int(self.read("pid"))

    def running(self):
        return not (self.folder / "status").exists()

    def finish(self, status=0):
        """Waits for the program to end, and checks its status and the state of the terminal."""
        self.until(lambda _: not self.running(), "the program to end")
        harness.equal(int(self.read("status")), status, f"after\n{self.text()}the exit status")
        harness.equal(self.read("modes.after"), self.read("modes.before"), "stty -g")
        harness.wait_for(self.restored, "the normal screen, a cursor and no mouse reports")

    def restored(self):
        flags = [self.flag(name) for name in ("alternate_on", "cursor_flag", "mouse_any_flag")]
        return flags == ["0", "1", "0"]

    def quit(self, status=0):
        self.keys("q")
        self.finish(status)

    def hang_up(self):
        self.tmux("kill-server", check=False)


def alive(pid):
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


@contextlib.contextmanager
def started(*command, size=(80, 24), env=None):
    """The command on a new terminal, with none of the user's settings."""
    harness.need_programs("tmux")
    with harness.scratch() as folder:
        env = {"TERM": "tmux-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": "",
               "XDG_CONFIG_HOME": folder / "settings", **(env or {})}
        words = ["env", *(f"{name}={value}" for name, value in env.items()), *map(str, command)]
        (folder / "run").write_text(WRAPPER.format(
            folder=shlex.quote(str(folder)), cwd=shlex.quote(os.getcwd()), command=shlex.join(words)))
        screen = Terminal(folder)
        screen.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", folder / "run", ";",
                    "set", "status", "off", ";", "resize-window", "-x", size[0], "-y", size[1])
        pid = screen.pid()
        try:
            yield screen
        finally:
            screen.hang_up()
            try:
                harness.wait_for(lambda: not alive(pid), "the program to end with its terminal", 10)
            except AssertionError:
                os.kill(pid, signal.SIGKILL)
                raise


def tracetop(*args, prefix=(), **options):
    return started(*prefix, harness.TRACETOP, *args, **options)
