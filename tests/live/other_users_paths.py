# SPDX-License-Identifier: MIT
"""What root writes, in folders that another user controls: reports, recordings and settings."""
import contextlib
import os
import pathlib
import stat

import harness
import terminal
from harness import RECORDING, each, equal, run

USER = 65534
SECRET = "[tracetop]\n# only root may read this\n"


@contextlib.contextmanager
def folders():
    """A user's folder, and a file of root's that must come through unchanged and alone."""
    harness.need_root()
    with harness.scratch() as top:
        top.chmod(0o755)
        home, victim = top / "home", top / "etc" / "file"
        home.mkdir()
        os.chown(home, USER, USER)
        victim.parent.mkdir()
        victim.write_text(SECRET)
        victim.chmod(0o600)
        yield home, victim
        equal(victim.read_text(), SECRET, "root's file")
        equal(list(victim.parent.iterdir()), [victim], "root's folder")


def users_link(path, target):
    path.symlink_to(target)
    os.lchown(path, USER, USER)
    return path


def owner_and_mode(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@each("--format=prometheus", "--format=json", "--dump")
def test_output_does_not_follow_a_users_link_to_roots_files(option):
    with folders() as (home, victim):
        (home / "sub").mkdir()
        os.chown(home / "sub", USER, USER)
        for path in (users_link(home / "file", victim),
                     users_link(home / "dangling", victim.parent / "new"),
                     users_link(home / "folder", victim.parent) / "file",
                     home / "folder" / "new",
                     users_link(home / "chain", "file"),
                     users_link(home / "detour", "sub/../../etc/file")):
            assert "symbolic link of user" in run(option, "-o", path, RECORDING, status=1).stderr


def test_output_does_not_write_through_a_hard_link():
    with folders() as (home, victim):
        os.link(victim, home / "out")
        assert "hard link" in run("-o", home / "out", RECORDING, status=1).stderr


@each("prometheus", "json")
def test_links_that_harm_nobody_are_followed(format_name):
    with folders() as (home, victim):
        elsewhere = victim.parent.parent / "elsewhere"
        (home / "roots").symlink_to(elsewhere)
        for link, target in ((users_link(home / "own", "target"), home / "target"),
                             (home / "roots", elsewhere)):
            for _ in "made", "replaced":
                run("-f", format_name, "-o", link, RECORDING)
                assert link.is_symlink() and "shop" in target.read_text()
        assert "shop" in run("-f", format_name, "-o", "/dev/stdout", RECORDING).stdout


def test_a_replaced_report_keeps_its_owner_and_mode():
    with folders() as (home, _):
        out = home / "out.prom"
        out.touch()
        os.chown(out, USER, 4242)
        out.chmod(0o640)
        run("-f", "prometheus", "-o", out, RECORDING)
        assert "shop" in out.read_text()
        equal(owner_and_mode(out), (USER, 4242, 0o640))
        equal(list(home.iterdir()), [out])


def test_a_folder_that_is_swapped_between_reports():
    with folders() as (home, victim):
        (home / "collector").mkdir()
        with harness.started(harness.TRACETOP, "-f", "prometheus", "-d", "20ms", "-p", os.getpid(),
                             "-o", home / "collector" / "file") as tracetop:
            harness.wait_for((home / "collector" / "file").exists, "a report")
            link = users_link(home / "link", victim.parent)
            (home / "collector").rename(home / "old")
            link.rename(home / "collector")
            equal(tracetop.wait(30), 1, "the exit status")


def test_a_recording_does_not_follow_a_users_link():
    with folders() as (home, victim):
        link = users_link(home / "link", victim.parent)
        for path in link, link / "below":
            assert "symbolic link of user" in run("--summary", f"--record={path}", RECORDING,
                                                  status=1).stderr


@contextlib.contextmanager
def screen_with(home):
    with terminal.tracetop(RECORDING, size=(200, 24), env={"XDG_CONFIG_HOME": home / ".config"}) as screen:
        screen.wait("shop")
        yield screen
        screen.quit()


def test_settings_that_root_saves_first_are_the_users():
    with folders() as (home, _), screen_with(home) as screen:
        screen.keys("S")
        config = home / ".config" / "tracetop" / "config"
        harness.wait_for(config.exists, "the settings")
        equal([path.stat().st_uid for path in (config, config.parent, config.parent.parent)], [USER] * 3)


@each("file", "folder")
def test_settings_are_not_saved_through_a_users_link(kind):
    with folders() as (home, victim), screen_with(home) as screen:
        (home / ".config").mkdir()
        if kind == "file":
            (home / ".config" / "tracetop").mkdir()
            users_link(home / ".config" / "tracetop" / "config", victim)
        else:
            users_link(home / ".config" / "tracetop", victim.parent)
        screen.keys("S")
        screen.wait("cannot save.*symbolic link of user")


def test_settings_are_read_through_a_users_link_only_if_public():
    with folders() as (home, victim):
        link = users_link(home / "config", victim)
        assert "Permission denied" in run(f"--config={link}", RECORDING, status=1).stderr
        victim.chmod(0o644)
        run(f"--config={link}", RECORDING)


def test_the_service_runs_with_its_own_capabilities():
    """Reports on this test, into a folder that is another user's and replacing that user's file."""
    unit = (harness.SOURCE / "dist" / "tracetop-prometheus.service.in").read_text()
    (names,) = (line.split("=")[1].split() for line in unit.splitlines()
                if line.startswith("CapabilityBoundingSet="))
    bound = "--bounding-set=-all," + ",".join("+" + name[4:].lower() for name in names)
    with folders() as (home, _):
        out = home / "tracetop.prom"
        out.touch(0o640)
        os.chown(out, USER, USER)
        done = run("-f", "prometheus", "-o", out, "-n", 2, "-d", "50ms", "-p", os.getpid(),
                   prefix=("setpriv", "--no-new-privs", bound))
        assert "in place of BPF" not in done.stderr, done.stderr
        assert pathlib.Path("/proc/self/comm").read_text().strip() in out.read_text()
        equal(owner_and_mode(out), (USER, USER, 0o640))


harness.main()
