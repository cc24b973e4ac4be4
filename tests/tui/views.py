"""The views, the drill-downs and the keys, on the made-up machine of simulator.c."""
import contextlib
import re

import harness
import terminal

SIMULATOR = harness.BUILD / "tests" / "tui" / "simulator"


@contextlib.contextmanager
def simulated(*args, seconds=13, **options):
    """Once that many seconds are over. Audio is late in the last of 13, and not in the last of 15."""
    with terminal.started(SIMULATOR, "--pace=1", f"--seconds={seconds}", *args, env={"TZ": "UTC"},
                          **options) as screen:
        screen.wait(f"12:00:{seconds:02}  .* ENDED")
        yield screen
        screen.quit()


def names(text):
    return re.findall(r"^.\s*\d+ .*?\b(?<!behind )(audio|backup|gzip|postgres)\b", text, re.M)


def wait_order(screen, *expected):
    screen.until(lambda text: names(text) == list(expected), f"the order {expected}")


def test_every_view_has_its_figures():
    with simulated(seconds=15) as screen:
        screen.wait(r"web-3 .* bpf .* lost 0 +overhead 1\.1%")
        screen.wait(r"CPU0 \[\|+ +10%\] +CPU1 \[\|+ +30%\]")
        for key, pattern in [
                ("1", r"2290 - +30\.0 .* postgres$"),
                ("2", r"812 audio +0\.2 +100 +\S+ +28µs +28µs idle"),
                ("3", r"postgres +400K +0 +400K(.*\n)+.*pg_wal/0001 +400K(.*\n)+ sda +10\.0 +0 +100 "),
                ("4", r"2290 postgres +write +100 +0 +100ms"),
                ("5", r"hard +31 eth0 +100 "),
                ("6", r"shop +orders +196000 +27000 (.*\n)+.*db:end +100 +100 rows=99(.*\n)+"
                      r".*db:begin,db:end +100 +300ms"),
                ("7", "No stall"),
                ("8", r"^ +1 +30\.0 +20\.0 +10\.0 "),
                ("9", r"PAGE-FAULTS(.*\n).*postgres +700 "),
                ("0", "long-wait"), ("Tab", "HELD UP▼"), ("BTab", "long-wait"), ("F4", "DISK-W"),
                ("F2", "HELD UP▼"),
                ("F3", "PAGE-FAULTS")]:
            screen.keys(key)
            screen.wait(pattern)


def test_sorting_and_grouping():
    with simulated(size=(100, 24)) as screen:
        wait_order(screen, "postgres", "audio", "backup", "gzip")
        screen.keys("a", "P")
        screen.wait("PID COMMAND +USER +CPU%▼")
        screen.keys(">")
        wait_order(screen, "audio", "gzip", "postgres", "backup")
        screen.keys("R")
        wait_order(screen, "backup", "postgres", "gzip", "audio")
        screen.keys("<", "<", "<")
        screen.wait("COMMAND▲")
        wait_order(screen, "audio", "backup", "gzip", "postgres")
        for heading in "TID COMMAND", "COMMAND▲ +PROCS", r"audio\.service", "PID COMMAND":
            screen.keys("t")
            screen.wait(heading)


def test_the_cursor_stays_on_its_row():
    with simulated() as screen:
        screen.keys("j", "j", "R", "Left", "Left", "Enter")
        screen.wait("› backup$")


def test_a_filter_selects_its_first_row():
    with simulated() as screen:
        screen.keys("End", "/", "Gx")
        screen.wait("No row matches 'Gx'")
        screen.keys("BSpace")
        wait_order(screen, "postgres", "gzip")
        screen.keys("Enter", "Enter")
        screen.wait("› postgres$")
        screen.keys("Escape")
        wait_order(screen, "postgres", "gzip")
        screen.keys("Escape")
        wait_order(screen, "postgres", "audio", "backup", "gzip")


def test_a_process_passes_the_filter_by_a_thread():
    with simulated("--sleepers=30") as screen:
        screen.keys("/10017", "Enter")
        screen.wait(r"COMMAND.*\n +10010 .* pool\n\n")


def test_marks_hold_in_every_view():
    with simulated() as screen:
        screen.keys("j", "Space")
        for keys in ["2"], ["4"], ["7"], ["1", "t"]:
            screen.keys(*keys, "?")
            screen.wait("Help")
            screen.keys("?")
            screen.until(lambda text: re.findall(r"^• +(\d+)", text, re.M) == ["812"], "one mark")
        screen.keys("m")
        wait_order(screen, "audio")
        screen.keys("U")
        wait_order(screen, "postgres", "audio", "backup", "gzip")


def test_from_a_victim_to_its_culprit_and_back():
    with simulated() as screen:
        screen.resize(80, 40)
        screen.keys("2", "Enter")
        screen.wait(r"Waited behind.*\n.*backup +45\.0ms.*\n.*gzip +15\.0ms")
        screen.wait(r"clock_nanosleep +94 ")
        screen.keys("Enter")
        screen.wait(r"thread 812 .*SCHED_OTHER.*\s+affinity 0-1 +cgroup /system.slice/audio.service")
        screen.wait(r"run 94\.0ms 9\.4% .* wait 61\.5ms 6\.1%")
        screen.wait(r"<100ms \S+ +1\b")
        screen.wait("request watch 812")
        long, short = screen.wait("│(backup·+)│(gzip·+)│audio").groups()
        harness.near(len(long) / len(short), 3, 0.3, "the ratio of the timeline's parts")
        screen.keys("Enter")
        screen.wait("thread 813 .*SCHED_FIFO +priority 20")
        screen.keys("Escape")
        screen.wait("thread 812 ")
        screen.keys("1")
        screen.wait("request watch 0")


def test_a_stall_outlasts_its_interval():
    with simulated(seconds=15) as screen:
        screen.keys("7", "Left", "Left", "Enter")
        screen.wait(r"60\.0ms waiting for CPU 0 at 12:00:12\.413")
        screen.wait(r"813 +backup .*SCHED_FIFO +20 +45\.0ms +75\.0\n +814 +gzip .* 15\.0ms +25\.0")
        screen.wait("audio ← local_timer")
        screen.keys("Right")
        screen.wait("12:00:12.413 +as last seen")


def test_files_disks_events_and_spans_open():
    with simulated(seconds=15) as screen:
        for keys, pattern in [
                (["3", "Enter"], r"Files of postgres(.*\n)+.*pg_wal/0001 +400K"),
                (["3", "v", "v", "Enter"], r"Used by.*\n +2290 +postgres(.*\n)+ Time in the device"),
                (["5", "/eth", "Enter", "Enter"], r"2290 +postgres +poll +100 "),
                (["6", "/db:end", "Enter", "Enter"], r"rows +0 +49\.5\d* +99 "),
                (["6", "v", "Enter"], r"Slowest.*\n +2290 +postgres .* 3\.0ms +3\.0ms"),
                (["8", "/", "Enter", "Enter"], r"user 100ms 10\.0%")]:
            screen.keys(*keys)
            screen.wait(pattern)


def test_a_long_section_opens_as_a_list():
    with simulated("--sleepers=2000") as screen:
        screen.keys("t", "t", "/pool", "Enter", "Enter")
        screen.wait("processes 200 +threads 2.?0")
        screen.wait("and 196 more")
        screen.keys("j", "j", "j", "j", "Enter", "End")
        screen.wait(r"11990 .* pool$")


def test_time_travel():
    with simulated(seconds=15) as screen:
        screen.keys("6")
        for keys, second in [(["Left"], 13), (["["], 3), (["{"], 0), (["Right"], 1),
                             (["g", "12:00:07.5", "Enter"], 7), (["g", "-2s", "Enter"], 12),
                             (["g", "5", "Enter"], 5), (["g", "50%", "Enter"], 7), (["}"], 14)]:
            screen.keys(*keys)
            screen.wait(rf"12:00:{second + 1:02} (.*\n)+.*orders +{1000 * second**2} ")
        screen.keys("g", "soon", "Enter")
        screen.wait("'soon' is no time")
        screen.keys("2", "c")
        screen.wait(r"CUMULATIVE 15 s(.*\n)+.*audio +1\.4 .* 60\.0ms backup")
        screen.keys("Left", "Left")
        screen.wait("PAUSED -1 s")


def test_the_start_of_the_history_says_what_was_dropped():
    with simulated("--history=32", seconds=42) as screen:
        for keys in ["{"], ["[[[["], ["g", "2s", "Enter"]:
            screen.keys(*keys)
            screen.wait(r"12:00:11 (.*\n)+ 10 older intervals were dropped")
            screen.keys("}")
            screen.wait_gone("dropped")


def test_the_io_view_ranks_by_disk_bytes_too():
    with simulated("--busy-disk", seconds=15) as screen:
        screen.keys("3")
        # postgres's 400K went through a syscall and to the disk, and count once.
        screen.wait(r"MOVED/s▼.*\n +815 +fio +5\.0M +0 +0 .*\n +2290 +postgres +400K +0 +400K ")


def test_a_stopped_process_and_a_timeout():
    with simulated("--trouble", seconds=1) as screen:
        screen.wait(r" stopped +paused$")
        screen.keys("7")
        screen.wait(r"waiter +lock +50\.0ms .* timed out 50\.0ms")
        screen.keys("1", "/waiter", "Enter", "Enter")
        screen.wait(r"lock +- timed out +50\.0ms")


def test_culprits_are_summed_by_command():
    with simulated("--trouble", seconds=1, size=(80, 40)) as screen:
        screen.keys("2", "/victim", "Enter")
        screen.wait(r"victim .* 40\.0ms crowd ")
        screen.keys("Enter")
        screen.wait(r"Waited behind.*\n.* crowd +30\.0ms.*\n.* bystander +24\.0ms")
        screen.keys("k", "k", "Enter")
        screen.wait(r"BY-COMMAND.*\n( +260\d +crowd +crowd +6\.0ms .*\n){5}\n")
        screen.keys("7")
        screen.wait(r"victim +wait +40\.0ms .* crowd 30\.0ms, by")
        screen.keys("Enter")
        screen.wait(r"Summed.*\n +- +crowd +command +30\.0ms +75\.0")
        screen.keys("Enter")
        screen.wait("crowd +processes 5")


def test_stalls_that_were_not_kept_are_counted():
    with simulated("--trouble", seconds=1) as screen:
        screen.keys("7")
        screen.wait("There was no room for 3 more")
        harness.equal(len(re.findall(r"victim +wait", screen.text())), 5, "the stalls kept")


def test_a_pause_holds_while_capture_goes_on():
    with terminal.started(SIMULATOR, "--pace=20") as screen:
        screen.wait("postgres")
        screen.keys("6", "p")
        held = screen.wait(r"PAUSED(?:.*\n)+.*orders +(\d+) ")[1]
        screen.wait(rf"PAUSED -\d\d+ s(.*\n)+.*orders +{held} ")
        screen.keys("p")
        screen.wait_gone(f"PAUSED|orders +{held} ")
        screen.keys("c2/aud\r\r")
        screen.wait(r"CUMULATIVE(.*\n)+.*› audio(.*\n)+.*backup(.*\n)+.*gzip")
        screen.quit()


def test_a_trace_shows_progress_and_answers_keys_while_it_loads():
    with terminal.started(SIMULATOR, "--trace", "--seconds=4", "--pace=60000") as screen:
        screen.wait(r"Reading the trace +25% █{14}░{41,42}$")
        screen.keys("4")
        screen.wait(r"INTERVAL 1/1(.*\n)+.*epoll_wait")
        screen.quit()


def test_the_mouse():
    def place(word):
        screen.wait(word)
        return next((y, line.index(word)) for y, line in enumerate(screen.lines()) if word in line)

    with simulated(size=(100, 24)) as screen:
        screen.click(*place("WAIT%"))
        wait_order(screen, "audio", "gzip", "postgres", "backup")
        screen.click(*place(" 4 "))
        screen.click(*place("813 backup"))
        screen.click(0, 0, button=64)
        screen.click(*place("813 backup"))
        screen.click(*place("813 backup"))
        screen.wait("› backup$")


def test_help_and_findings():
    with simulated() as screen:
        screen.keys("2", "F1")
        screen.wait(r"Enter open(.*\n)+ BEHIND +Who held the CPU")
        screen.keys("End")
        screen.wait("q F10 +Quit")
        screen.keys("!")
        screen.wait(r"long-wait +audio \(812\) waited")
        screen.keys("Enter", "Enter")
        screen.wait("thread 812")


def test_no_findings_is_no_verdict_without_scheduler_events():
    for args, verdict in ([], "Nothing looks wrong"), (["--blind"], "Unknown: there are no"):
        with simulated(*args, seconds=15) as screen:
            screen.keys("!")
            screen.wait(verdict)


def test_requests_reach_the_capture():
    with terminal.started(SIMULATOR) as screen:
        screen.wait("postgres")
        for keys, request in (["w"], "save 0"), (["r"], "retry 0"), (["e", "/pay", "Enter"], None):
            screen.keys(*keys)
            screen.wait(f"request {request}" if request else r"\[ \] shop:pay")
        screen.keys("Enter")
        screen.wait(r"request enable 0 shop:pay(.*\n)+ \[x\] shop:pay")
        screen.keys("S")
        screen.wait("Saved")
        assert "ust=shop:pay\n" in screen.read("settings/tracetop/config")
        screen.quit()


def test_detail_is_wanted_while_syscalls_or_files_are_listed():
    with simulated("--show-detail", seconds=15) as screen:
        assert "detail" not in screen.text()
        for keys in ["4"], ["3"], ["1", "Enter"]:
            screen.keys(*keys)
            screen.wait("detail wanted")
            screen.keys("2")
            screen.wait("detail unwanted")


def test_settings_are_saved_only_when_asked():
    with harness.scratch() as folder:
        path = folder / "new" / "config"
        changes = ["f", "/migrations", "Enter", "Space", "f", "P", ">", "R"]
        for save in False, True:
            with simulated(f"--config={path}", size=(120, 24)) as screen:
                screen.wait("HELD UP▼")
                screen.keys(*changes, *(["S"] if save else []))
                screen.wait("WAIT%▲.* MIGR")
            harness.equal(path.exists(), save, "the file's existence")
        with simulated(f"--config={path}", size=(120, 24)) as screen:
            screen.wait("WAIT%▲.* MIGR")


def test_a_sort_key_of_another_table_is_not_saved():
    with harness.scratch() as folder:
        config = f"--config={folder / 'config'}"
        for key, pattern in ("wait_percent", "WAIT%▼"), ("duration_ns", "no column 'duration_ns'"):
            with simulated(config, f"--sort={key}") as screen:
                screen.wait(pattern)
                screen.keys("S")
                screen.wait("Saved")
        with simulated(config) as screen:
            screen.wait("WAIT%▼")


harness.main()
