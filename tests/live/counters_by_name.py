"""Counters that are created at run time, and the examples as docs/applications.md builds them."""
import os
import re
import subprocess
import sys

import apps
import harness
from harness import BUILD, SOURCE, equal


def python(source):
    return ("env", f"LD_LIBRARY_PATH={BUILD}/.libs", f"PYTHONPATH={SOURCE}/examples", sys.executable,
            "-Buc", "from shop import *\n" + source)


def last_values(*command):
    (report,), _ = harness.reports("--summary", "-T", "counters", "--limit=0", "--", *command)
    return sorted((row["provider"], row["name"], row["value"]) for row in report["tables"]["counters"])


def test_the_counter_of_a_python_program_moves_live():
    source = """
orders = Counter("shop", "größe", 7)
for step in (lambda: orders.increment(1 << 40), lambda: orders.set(-3), input):
    input("waiting\\n")
    step()"""
    with apps.observing() as observer, apps.waiting(*python(source)) as program:
        for value in 7, 7 + (1 << 40), -3:
            observer.until_row("counters", pid=program.pid, name="größe", value=value, exited=False)
            apps.resume(program)


def test_threads_that_create_one_name_share_a_counter():
    source = """
import threading
def count():
    for name in range(200):
        Counter("shop", f"{name:03}", 100).increment()
threads = [threading.Thread(target=count) for _ in range(4)]
for thread in threads:
    thread.start()
Counter("bank", "000", 5)"""
    equal(last_values(*python(source)),
          [("bank", "000", 5), *(("shop", f"{name:03}", 104) for name in range(200))])


def test_a_forked_child_counts_for_itself():
    source = """
orders = Counter("shop", "orders", 10)
orders.increment(1)
if os.fork():
    os.wait()
else:
    Counter("shop", "orders").increment(5)"""
    equal(last_values(*python(source)), [("shop", "orders", 11), ("shop", "orders", 15)])


def test_what_cannot_be_created_says_why_and_is_safe_to_use():
    source = """
import errno
def refusal(provider, name):
    assert not library.tracetop_counter_create(provider, name, 0)
    return errno.errorcode[ctypes.get_errno()]
print(refusal(None, b"a"), refusal(b"a", b""), refusal(b"a", b"x" * 112))
first = Counter("a" * 111, "x" * 111)
for name in range(1022):
    Counter("shop", str(name))
print(refusal(b"shop", b"too many"), Counter("a" * 111, "x" * 111).handle == first.handle)
library.tracetop_counter_increment(None, 1)
library.tracetop_counter_set(None, 1)
library.tracetop_counter_flush(None)"""
    equal(subprocess.check_output(python(source), text=True).split(),
          ["EINVAL", "EINVAL", "EINVAL", "ENOSPC", "True"])


@harness.slow
def test_lttng_sees_the_life_of_the_counter():
    apps.need_lttng()
    source = "library.tracetop_counter_flush(ctypes.c_void_p(Counter('shop', 'orders').handle))"
    (report,), _ = harness.reports("--summary", "-T", "events", "--ust=tracetop_counter:*", "--",
                                   *python(source))
    equal(sorted((row["name"], row["count"]) for row in report["tables"]["events"]),
          [(f"tracetop_counter:{event}", 1) for event in ("created", "destroyed", "report")])


@harness.each("c", "py", "go", "rs", slow=("c", "go", "rs"))
def test_the_manual_works_after_an_install_to_any_prefix(language):
    harness.need_programs(*{"go": ["go"], "rs": ["rustc"]}.get(language, []))
    manual = (SOURCE / "docs/applications.md").read_text()
    setup = re.search(r"^export PKG_CONFIG_PATH=.*\n(export .*\n)*", manual, re.M)[0]
    commands = re.search(rf"^# [A-Z]\w*\n(.*examples/shop\.{language}\b.*\n(tracetop .*\n)?)", manual, re.M)[1]
    with harness.scratch() as prefix:
        subprocess.run(["make", "-s", "-C", BUILD, f"prefix={prefix}", f"libdir={prefix}/lib",
                        "install-libLTLIBRARIES", "install-tracetopincludeHEADERS", "install-counter-pc"],
                       check=True, capture_output=True)
        (prefix / "examples").symlink_to(SOURCE / "examples")
        script = setup + commands.replace(" -b ", " --summary -f json ").replace(" 10\n", " 3\n")
        printed = subprocess.check_output(
            ["sh", "-ec", script], cwd=prefix, text=True,
            env={**os.environ, "prefix": str(prefix), "PATH": f"{BUILD}:{os.environ['PATH']}",
                 "GOCACHE": str(BUILD / "tests/go-cache"), "GOPROXY": "off"})
    # After 300 orders, the stock was set to 500 fifty orders ago.
    equal({row["name"]: row["value"] for row in harness.parse_report(printed)["tables"]["counters"]},
          {"orders": 300, "stock": 400})


apps.isolate()
harness.main()
