"""USDT probes and spans on functions, in a program whose hits are known."""
import contextlib
import os
import pathlib
import shutil
import signal
import struct
import subprocess

import apps
import harness
import terminal
from harness import MS, equal, row, rows, run, started, wait_for
from kernel import EXACT

ORDER = "--usdt=shop:order(number:int,item:str,discount:int,price:int,answer:int)"


@contextlib.contextmanager
def own_copy():
    """A probe is on a file, so no two tests share one."""
    harness.need_root()
    with harness.scratch() as folder:
        yield pathlib.Path(shutil.copy(harness.workload("usdt_app"), folder / "shop"))


def capture(*args, **options):
    (report,), printed = harness.reports("--summary", "-T", "events,spans,slow_spans", *EXACT, *args, **options)
    return report, printed


def counts(report):
    return sorted((r["name"], r["count"]) for r in report["tables"]["events"])


def compile_library(folder):
    harness.need_programs("cc")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", folder / "libshop.so",
                    harness.SOURCE / "tests/workloads/usdt_app.c"], check=True)
    return folder / "libshop.so"


def test_every_hit_of_a_command_and_its_child_with_arguments():
    with own_copy() as shop:
        report, _ = capture(ORDER, "--usdt=shop:*", "--usdt=!*:debug", "--", "env", shop, "fork", 300, "order", 5000)
    equal(counts(report), [("shop:order", 300), ("shop:order", 5000)])
    for count in 300, 5000:
        order = row(report, "events", count=count)
        equal(order["last"], {"number": count, "item": "blue teapot", "discount": -7, "price": 2.5, "answer": 42})
        number = next(field for field in order["fields"] if field["name"] == "number")
        equal((number["min"], number["mean"], number["max"]), (1, (count + 1) / 2, count))


def test_a_library_that_is_loaded_later():
    with own_copy() as shop:
        library = compile_library(shop.parent)
        report, _ = capture("--usdt=shop:order", "--", shop, "load", library)
    equal(counts(report), [("shop:order", 100)])
    equal(row(report, "events")["last"]["arg0"], 100)


def test_a_library_that_the_command_needs_is_ready_at_its_start():
    with harness.scratch() as folder:
        harness.need_root()
        compile_library(folder)
        (folder / "main.c").write_text("void place_orders(long); int main(void) { place_orders(9); }")
        subprocess.run(["cc", "main.c", "-L.", "-lshop", "-Wl,-rpath,$ORIGIN"], cwd=folder, check=True)
        report, _ = capture("--usdt=shop:order", "--", folder / "a.out")
    equal(counts(report), [("shop:order", 9)])


def test_two_containers_of_one_image_count_each_hit_once():
    if "overlay" not in pathlib.Path("/proc/filesystems").read_text(encoding="ascii"):
        raise harness.Skip("needs overlayfs")
    with own_copy() as shop, harness.scratch() as roots:
        for name in "a", "b", "empty":
            (roots / name).mkdir()
        script = "; ".join(
            f"unshare --mount --pid --fork sh -ec 'mount -t overlay -o lowerdir={shop.parent}:empty none {root};"
            f" exec {root}/shop await 0 order {count}'" for root, count in (("a", 200), ("b", 700)))
        report, _ = capture("--usdt=shop:order", "--", "sh", "-ec", script, cwd=roots)
    equal(counts(report), [("shop:order", 200), ("shop:order", 700)])
    assert all(r["pid"] > 1 for r in report["tables"]["events"]), report["tables"]["events"]


@harness.timing_dependent
def test_a_span_has_its_text_and_its_cause_also_in_a_recording_and_a_log():
    with own_copy() as shop:
        span, recording, log = "--span=shop:begin,shop:end", shop.parent / "recording", shop.parent / "log"
        live, printed = capture("--usdt=shop:begin(request:str)", span, f"--record={recording}",
                                f"--log={log}", "--", shop, "serve", 0)
        (replayed,), _ = harness.reports("--summary", "-T", "slow_spans", span, recording)
        (logged,), _ = harness.reports("--summary", "-T", "slow_spans", log)
    for report in live, replayed, logged:
        nap, locked = (row(report, "slow_spans", text=text) for text in ("GET /nap", "GET /locked"))
        assert nap["duration_ns"] >= 300 * MS and nap["held_up_ns"] < nap["sleep_ns"] / 2, nap
        assert locked["held_up_ns"] > locked["sleep_ns"] / 2, locked
        equal(locked["holder_tid"], int(printed))


def test_in_a_pid_namespace_of_its_own():
    with own_copy() as shop:
        report, _ = capture("--usdt=shop:order", "--", "sh", "-c", f"{shop} await 0 order 5; unshare -pf {shop} order 8",
                            prefix=("unshare", "--pid", "--fork", "--mount-proc"))
    equal(counts(report), [("shop:order", 5), ("shop:order", 8)])
    assert all(r["comm"] == "shop" and 1 < r["pid"] < 1000 for r in report["tables"]["events"]), report["tables"]["events"]


def test_a_span_on_a_function():
    with own_copy() as shop:
        report, _ = capture("--span=shop:checkout", "--usdt=shop:checkout:entry(cart:int,coupon:str)",
                            "--usdt=shop:checkout:return(total:int)", "--", shop, "checkout", 20)
    span = row(report, "spans", name="shop:checkout")
    equal((span["count"], span["slowest"][0]["text"]), (20, "SPRING"))
    assert span["total_ns"] >= 40 * MS, span
    equal(row(report, "events", name="shop:checkout:return")["last"], {"total": -11})


def test_functions_that_cannot_be_timed_are_refused():
    with own_copy() as shop:
        for span, why in ((f"{shop}:chekout", "no such function"), (f"{shop}:_start", "would break it"),
                          (f"{shop}2:main", "there is no file")):
            assert why in run("-n1", f"--span={span}", status=1).stderr


def test_a_go_program_is_refused():
    harness.need_root()
    harness.need_programs("go")
    go = os.path.realpath(shutil.which("go"))
    assert "Go program" in run("-n1", f"--span={go}:main.main", status=1).stderr


@harness.each(signal.SIGTERM, signal.SIGKILL)
def test_the_semaphore_falls_when_tracetop_ends(ending):
    with own_copy() as shop, started(shop, "tell", 0, stdin=subprocess.PIPE) as app:
        def semaphore():
            print(file=app.stdin, flush=True)
            return int(app.stdout.readline())

        equal(semaphore(), 0)
        with started(harness.TRACETOP, "-b", "-p", app.pid, "--usdt=shop:order", stdout=subprocess.DEVNULL) as tracer:
            wait_for(semaphore, "the semaphore to rise")
            tracer.send_signal(ending)
            tracer.wait()
        wait_for(lambda: not semaphore(), "the semaphore to fall")


def test_the_key_e_lists_the_probes_of_a_process_and_captures_one():
    with own_copy() as shop, started(shop, "await", 0, "order", 12, "tell", 0, stdin=subprocess.PIPE) as app:
        with terminal.tracetop("-d", "0.2", "-p", app.pid, size=(100, 30)) as screen:
            screen.wait(rf"^ +{app.pid} .*shop")
            screen.keys("e")
            screen.wait(rf"USDT probes of process {app.pid} .*\n \[ \] shop:begin +shop$")
            screen.keys("/", "shop:order", "Enter", "Enter")
            screen.wait(r"\[x\] shop:order")
            screen.keys("6", "c")
            screen.wait(rf"{app.pid} shop +shop:order .*arg0=12")
            screen.quit()


def test_the_governor_takes_a_hot_probe_off_and_tries_it_again():
    with own_copy() as shop, started(shop, "storm", 0, stdin=subprocess.PIPE) as app:
        with started(harness.TRACETOP, "--summary", "-f", "json", "-T", "events", "-p", app.pid, "--syscalls=off",
                     "--max-overhead=2", "--usdt=shop:order", stderr=subprocess.PIPE) as tracer:
            equal([app.stdout.readline() for _ in range(3)], ["on\n", "off\n", "on\n"])
            tracer.terminate()
            printed, notices = tracer.communicate()
    assert "probes are off for now" in notices and "shop:order fired most often" in notices, notices
    assert harness.parse_report(printed)["lost_events"], "the counts pass for exact"


def test_a_pattern_that_matches_nothing_gets_a_notice():
    with own_copy() as shop:
        notices = run("--summary", "--usdt=shop:ordre", "--usdt=shop:debug", "--", shop).stderr
    assert "'shop:ordre' matches no USDT probe" in notices and "shop:debug" not in notices, notices


def test_mangled_notes_are_passed_over():
    with own_copy() as shop:
        code = bytearray(shop.read_bytes())
        for mangled, change in ((b"debug", 1), (b"begin", 1 << 62)):
            at = code.index(b"shop\0" + mangled + b"\0") - 24
            struct.pack_into("Q", code, at, struct.unpack_from("Q", code, at)[0] + change)
        shop.write_bytes(code.replace(b"\0-8@", b"\0-9@"))
        report, _ = capture("--usdt=shop:*", "--", shop, "order", 3)
    equal(counts(report), [("shop:order", 3)])
    assert "arg0" not in row(report, "events")["last"] and row(report, "events")["last"]["arg4"] == 42


def test_a_preset_of_the_user():
    with own_copy() as shop:
        (shop.parent / "tracetop").mkdir()
        (shop.parent / "tracetop/presets").write_text("[requests]\nspan = shop:begin, shop:end\nusdt = shop:begin(str)\n")
        report, _ = capture("--preset=requests", "--", shop, "serve", 0,
                            env={**os.environ, "XDG_CONFIG_HOME": str(shop.parent)})
    equal(sorted(r["text"] for r in rows(report, "slow_spans")), ["GET /locked", "GET /nap"])


def test_without_privileges_it_says_so():
    harness.need_root()
    with harness.scratch() as folder:
        folder.chmod(0o755)
        program = shutil.copy(harness.TRACETOP, folder)
        refusal = run("-n1", "-T", "events", "--usdt=shop:*", prefix=apps.NOBODY, program=program, status=1).stderr
    assert "use sudo" in refusal, refusal


harness.main()
