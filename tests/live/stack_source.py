"""The stacks of programs without frame pointers, against what those programs measure themselves."""
import os

import apps
import harness
import incidents
import kernel
import recordings
from harness import equal, near, rows
from stack_cases import build, functions, has, profile, program, time_in


def check_shares(report, truth, kind, first, second, margin):
    got = [time_in(report, kind, name, "main", "_start") for name in (first, second)]
    assert all(got), f"{first} and {second} have {got} of {[functions(r) for r in rows(report, 'stacks')]}"
    near(100 * got[0] / sum(got), 100 * truth[first] / (truth[first] + truth[second]), margin,
         f"the percentage of {first}")
    assert sum(got) > (truth[first] + truth[second]) / 2, (got, truth)


@kernel.each_source
def test_three_to_one_on_the_cpu(source):
    report, truth = profile(f"--source={source}", "--sample-rate=499", "--", program(), "three-to-one", 1500)
    check_shares(report, truth, "cpu", "heavy", "light", 12)


@harness.each(50, 499)
def test_the_sample_rate_sets_the_number_of_samples(rate):
    report, _ = profile(f"--sample-rate={rate}", "--", program(), "three-to-one", 600)
    samples = sum(row["count"] or 0 for row in rows(report, "stacks", kind="cpu"))
    assert 0.6 * rate / 3 < samples < 0.6 * rate * 3, samples


def test_three_to_one_in_long_sleeps():
    report, truth = profile("--", program(), "naps", 40_000, 18)
    check_shares(report, truth, "sleep", "long_nap", "short_nap", 20)


def test_short_sleeps_are_sampled():
    report, truth = profile("--", program(), "naps", 1000, 700)
    check_shares(report, truth, "sleep", "long_nap", "short_nap", 22)


def test_a_process_that_has_gone_before_its_stacks_are_named():
    report, _ = profile("--sample-rate=499", "--", "sh", "-c",
                        f"for i in 1 2 3 4 5 6 7 8; do {program()} three-to-one 20 >/dev/null; done")
    named = {row["pid"] for row in rows(report, "stacks", kind="cpu") if has(row, "heavy", "main")}
    assert len(named) >= 2, named


def test_every_thread_that_fell_asleep_before_the_start():
    """Their stacks are more than the ring holds, and have pages that are not present."""
    def all_parked(report):
        return any(row["total_ns"] == 200 * kernel.length_ns(report) for row in rows(report, "stacks")
                   if has(row, "below_a_buffer", "park") and row["frames"][0]["kernel"])

    with apps.waiting(program(), "parked", 200), incidents.watching(tables="stacks") as watch:
        watch.until(all_parked, "200 threads asleep in park")


def has_lock_stall(report, tid, ongoing):
    return any(has(row, "take_the_lock") for row in rows(report, "stalls", tid=tid, ongoing=ongoing))


def test_a_wait_for_a_lock_has_its_stack_while_it_lasts_and_afterwards():
    with apps.waiting(program(), "locked") as load, incidents.watching() as watch:
        apps.resume(load)
        tid = int(apps.reach_wait(load)[0])
        watch.until(lambda report: has_lock_stall(report, tid, True), "the stall's stack")
        apps.resume(load)
        watch.until(lambda report: has_lock_stall(report, tid, False), "the stack of the ended stall")


def test_python_frames_of_a_running_thread():
    source = "def inner():\n    sum(range(1000))\ndef outer():\n    while True: inner()\nouter()"
    with incidents.watching(tables="stacks") as watch, incidents.python(source):
        watch.until(lambda report: any(has(row, "inner", "outer", "<module>")
                                       for row in rows(report, "stacks", kind="cpu")), "Python's frames")


def test_python_frames_of_sleeps_that_have_ended():
    """Only a probe can list these, since the thread has moved on by the time they are named."""
    source = "import time\ndef doze():\n    time.sleep(0.002)\nwhile True: doze()"
    with incidents.watching(tables="stacks") as watch, incidents.python(source):
        watch.until(lambda report: any(has(row, "doze", "<module>") and row["count"] > 3
                                       for row in rows(report, "stacks", kind="sleep")), "Python's frames")


def test_in_a_pid_namespace():
    harness.need_root()
    (report,), _ = harness.reports("--summary", "-T", "stacks,cpus", "--syscalls=off", "--", "sh", "-c",
                                   f"{program()} three-to-one 400; {program()} naps 40000 3",
                                   prefix=("unshare", "--pid", "--fork", "--mount-proc"))
    assert time_in(report, "cpu", "heavy", "main") and time_in(report, "sleep", "long_nap", "main")


def test_stacks_off_takes_none():
    harness.need_root()
    with harness.scratch() as folder:
        harness.run("--summary", "--stacks=off", f"--record={folder}/trace", "--", program(), "three-to-one", 200)
        metadata = (folder / "trace/kernel/metadata").read_text()
    assert "sched_switch" in metadata and "tracetop_cpu_stack" not in metadata


def test_a_recording_replays_without_the_binary():
    with harness.scratch() as folder:
        binary, trace = build(folder), folder / "trace"
        live, _ = profile(f"--record={trace}", "--sample-rate=199", "--", binary, "three-to-one", 400)
        os.unlink(binary)
        (replayed,), _ = harness.reports("--summary", "-T", "stacks", "--comm=stack_loads", trace)
        assert time_in(live, "cpu", "heavy", "main")
        equal(time_in(replayed, "cpu", "heavy", "main"), time_in(live, "cpu", "heavy", "main"), "heavy's time")
        harness.need_programs("babeltrace2")
        assert 'function = "heavy"' in recordings.output_of("babeltrace2", trace)


def test_no_byte_of_a_stack_reaches_a_recording():
    secret = "kept-on-the-stack-" + os.urandom(8).hex()
    source = f"""
        int main(void) {{
            volatile char secret[] = "{secret}";
            for (volatile long i = 0; i < 100000000; i++) secret[0] = 'k';
        }}"""
    with harness.scratch() as folder:
        (folder / "secret.c").write_text(source)
        recordings.output_of("cc", "-o", folder / "secret", folder / "secret.c")
        report, _ = profile(f"--record={folder}/trace", "--sample-rate=499", "--", folder / "secret")
        assert time_in(report, "cpu", "main")
        assert not any(secret.encode() in path.read_bytes() for path in (folder / "trace/kernel").iterdir())


harness.main(all_timing_dependent=True)
