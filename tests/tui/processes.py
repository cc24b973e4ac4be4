"""Command lines, the tree, the header and the way from a finding to its root, on shop.h's machine."""
import contextlib
import re

import harness
import terminal

SIMULATOR = harness.BUILD / "tests" / "tui" / "simulator"
HEALTHY, HELD_UP, RECOVERED = 2, 6, 10


@contextlib.contextmanager
def shop(seconds, *args, prefix=(), **options):
    """Once that many seconds are over."""
    with terminal.started(*prefix, SIMULATOR, "--shop", "--pace=1", f"--seconds={seconds}", *args,
                          env={"TZ": "UTC"}, **options) as screen:
        screen.wait(f"12:00:{seconds:02} ")
        screen.wait("ENDED|CUMULATIVE")
        yield screen
        screen.quit()


def wait_pids(screen, *expected):
    screen.until(lambda text: [int(pid) for pid in re.findall(r"^.  +(\d+) ", text, re.M)]
                 == list(expected), f"the rows {expected}")


def test_the_header_has_the_machine_and_leaves_the_list_its_room():
    with shop(HEALTHY, "--sleepers=300") as screen:
        screen.wait(r"^ load 1\.20 0\.80 0\.40 +mem 75%.* swap 25%.* disk sda \d+%.* net 12\.0M/s")
        assert len(re.findall(r"^ +\d+ ", screen.text(), re.M)) >= 16, screen.text()
        screen.resize(160, 45)
        screen.wait(r"mem 75% of 8\.0G  swap 25% of 2\.0G .* net eth0 in 10\.0M/s out 2\.0M/s"
                    r"  tasks 40, 313 threads  up 3d 0h$")


def test_the_footer_offers_only_keys_that_do_something():
    def footer(screen, offered):
        return screen.wait(f"^.*{offered}.* q quit$")[0]

    with terminal.started(SIMULATOR, "--shop", size=(200, 45)) as screen:
        screen.wait("runsv shop")
        footer(screen, "F9 signal")
        screen.keys("6")
        footer(screen, " e .*w record")
        screen.keys("1", "/no such row", "Enter")
        screen.wait("No row matches")
        assert "Enter open" not in footer(screen, "T tree")
        screen.quit()
    with terminal.tracetop(harness.RECORDING, size=(200, 45)) as screen:
        screen.wait("CUMULATIVE")
        assert not re.search("F9|w record", footer(screen, "Enter open")), screen.text()
        screen.keys("6")
        screen.wait("Counters")
        assert not re.search(" e | p ", footer(screen, "/ filter")), screen.text()
        screen.quit()


def test_the_footer_says_what_a_key_would_do_now():
    with terminal.started(SIMULATOR, "--shop", size=(200, 45)) as screen:
        screen.wait("runsv shop")
        for keys, offered, withheld in [
                ("p", "^ p resume", "p pause"), ("p", "p pause", "p resume"),
                ("c", "c interval", "c totals"), ("c", "c totals", "c interval"),
                ("a", "a command lines", "a names"), ("Tj", "T list", "T tree"),
                ("3", "v next list", "T tree"), ("X", "/ filter +c totals", "v next|<> sort"),
                ("F", "Enter zoom", "Esc|n next"), ("j\r", "Esc zoom out", "n next")]:
            screen.keys(keys)
            assert not re.search(withheld, screen.wait(f"^(?=.*{offered}).* q quit$")[0]), screen.text()
        screen.quit()


def test_command_lines_and_names():
    with shop(HEALTHY, size=(160, 24)) as screen:
        screen.wait(r"3107 shop +10\.0 .* 88\.0M .* web \(python3 /srv/shop/orders\.py\)$")
        screen.wait(r"3109 4242 .* 2\.0G +25\.0 .* cache --port 6379$")
        screen.wait(r" helper \\x1b\[2J\\x0a%s\\xff$")
        screen.resize(36, 24)
        screen.wait(r" api: …\S*r 1$")
        screen.resize(160, 24)
        screen.keys("a")
        screen.wait(r"3109 +cache +4242 ")
        assert "--port" not in screen.text()


def test_the_filter_takes_users_command_lines_and_an_exact_id_first():
    with shop(HEALTHY) as screen:
        for text, pids in ("ORDERS.py", [3107]), ("4242", [3109]), ("3107", [31070, 3107]):
            screen.keys("P", "R", "/", text, "Enter")
            wait_pids(screen, *sorted(pids))
        screen.keys("/kworker", "Enter")
        wait_pids(screen, 9)
        screen.keys("K")
        screen.wait("No row matches")


def test_the_tree_has_subtotals_and_folds():
    with shop(HEALTHY, size=(160, 24)) as screen:
        screen.keys("F5")
        screen.wait(r"3100 root +0\.0 +15\.0 .* 1\.0M +2\.1G .* runsv shop\n"
                    r" +3107 shop +10\.0 +15\.0 .* 88\.0M +96\.0M .* ├ web .*\n"
                    r" +31070 shop +5\.0 +5\.0 .* │ └ helper .*\n"
                    r" +3108 .* ├ api: worker 1\n +3109 .* └ cache ")
        screen.keys("j", "j", "j", "-")
        screen.wait(r"3107 shop +15\.0 +15\.0 .* 96\.0M +96\.0M .* ├ \+1 web .*\n +3108 ")
        screen.keys("-")
        screen.wait(r"3100 root +15\.0 .* \+4 runsv shop\n +812 ")
        screen.keys("+", "j", "+")
        screen.wait("│ └ helper")
        screen.keys("T")
        screen.wait_gone("TREE%|└")


def test_the_tree_and_the_names_are_saved():
    with harness.scratch() as folder:
        with shop(HEALTHY, f"--config={folder / 'config'}") as screen:
            screen.keys("T", "a", "S")
            screen.wait("Saved")
        with shop(HEALTHY, f"--config={folder / 'config'}") as screen:
            screen.wait("└ cache$")


def test_a_time_bar_leaves_out_idle_threads():
    with shop(HEALTHY) as screen:
        screen.keys("/orders", "Enter", "Enter")
        screen.wait(r"run 100ms 10\.0% .* sleep 900ms 90\.0% +without 3 idle threads")


def test_the_first_view_and_a_drill_down_lead_with_trouble():
    with shop(HELD_UP) as screen:
        screen.wait(r"HELD UP▼ WAITING ON +COMMAND\n +3107 shop .* 3\.00s reply api 3108 +web .*\n"
                    r" +3108 shop .* 3\.00s reply cache 3109 +api: worker 1")
        screen.keys("Enter")
        screen.wait(r"Held up for 3\.00s, since 12:00:03\.000 .*\n"
                    r" web \(3107\) waits for a reply on 127\.0\.0\.1:8000\n"
                    r" └ api \(3108\) waits for a reply on 127\.0\.0\.1:6379 +api: worker 1\n"
                    r"   └ cache \(3109\) is stopped .*(\n.*)? cache --port 6379\n"
                    r"(.*\n)+ Slept in +BY-TID")
        assert "Scheduling latency" not in screen.text().split("Slept in")[0]
        screen.keys("j", "j", "Enter")
        screen.wait(r"› web › cache\n cache +thread 3109 .* stopped")


@harness.each("live", "trace")
def test_a_past_finding_leads_to_its_moment_and_its_chain(kind):
    with shop(RECOVERED, *(["--trace"] if kind == "trace" else [])) as screen:
        screen.keys("0", "/stopped", "Enter")
        screen.wait(r"Earlier.*\n 12:00:03\.000 +stopped +4\.00s .*\n +web \(3107\)")
        screen.keys("Enter")
        screen.wait(r"tracetop .* 12:00:07 .* (PAUSED -3 s|INTERVAL 7/10)")
        screen.wait(r"waits for a reply on .*\n(.*\n)*.*└ cache \(3109\) is stopped(.*\n)+.*kill -CONT")
        screen.keys("BSpace", "BSpace", "1")
        screen.wait(r"3107 shop .* 4\.00s reply api 3108")


def test_a_findings_page_has_its_end_although_that_interval_was_not_shown():
    with shop(RECOVERED) as screen:
        screen.keys("g", "4s", "Enter", "!", "Enter")
        screen.wait(r"› stopped\n 12:00:03\.000 +stopped +2\.00s, going on")
        screen.keys("}")
        screen.wait(r"› stopped\n 12:00:03\.000 +stopped +4\.00s  ")


def test_an_id_is_never_cut():
    with shop(HELD_UP, size=(60, 24)) as screen:
        screen.wait(r"3108 .* reply \S*… 3109 ")
        for width in range(40, 50):
            screen.resize(width, 24)
            text = screen.wait(rf"\A.{{{width - 6}}}ENDED\n(.*\n)+.* q quit$")[0]
            assert not re.search(r"\(\d*…", text), text


def test_an_empty_list_suggests_the_totals_until_they_are_shown():
    with shop(HEALTHY) as screen:
        screen.keys("X")
        screen.wait(r"No process ended\. Press c for")
        screen.keys("c")
        screen.wait(r"No process ended\.$")


def test_the_help_names_the_views_whose_tabs_are_only_a_key():
    with shop(HEALTHY) as screen:
        screen.wait(" 8  9 ")
        screen.keys("?")
        screen.wait("8 CPUs(.*\n)*.*N Network")


def test_no_findings_says_what_was_checked():
    with shop(HEALTHY) as screen:
        screen.keys("0")
        screen.wait(r"No findings\.\n(.*\n)*.*long-wait")


def test_the_screen_and_the_findings_are_saved_as_text():
    with harness.scratch() as folder, shop(RECOVERED, prefix=("env", "-C", folder)) as screen:
        shown = screen.lines()
        screen.keys("y")
        saved = folder / screen.wait(r"Saved to (tracetop-\S+\.txt)")[1]
        text = saved.read_text(encoding="utf-8")
        assert text.startswith("\n".join(shown[:-1]).rstrip()), text
        assert re.search(r"12:00:03\.000  stopped  for 4 s\n  .*cache \(3109\).*\n  Hint: ", text), text
        harness.equal(saved.stat().st_mode & 0o777, 0o600, "the file's mode")
        screen.keys("y")
        harness.wait_for(lambda: len(list(folder.iterdir())) == 2, "a second file")


def test_a_folder_that_takes_no_file_is_an_error():
    with shop(HEALTHY, prefix=("env", "-C", "/proc")) as screen:
        screen.keys("y")
        screen.wait("Cannot save tracetop-")


@harness.each("F9", "F7")
def test_nothing_is_done_to_the_processes_of_a_trace(key):
    with shop(HEALTHY, "--trace") as screen:
        screen.keys(key)
        screen.wait("This is a trace")


harness.main()
