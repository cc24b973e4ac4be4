"""The built-in presets, on the programs as the distribution ships them."""
import contextlib
import re
import subprocess

import harness
import incidents
import terminal
from harness import MS, equal, rows, started
from kernel import EXACT


class Session:
    def __init__(self, stack, server):
        self.process = stack.enter_context(started(*incidents.postgres_client(server), "-XAtq", stdin=subprocess.PIPE))
        self.backend = int(self.ask("select pg_backend_pid()"))

    def send(self, statement):
        print(f"{statement};", file=self.process.stdin, flush=True)

    def ask(self, statement):
        self.send(statement)
        return self.answer()

    def answer(self):
        return self.process.stdout.readline().strip()


def test_the_apps_view_leads_to_the_slowest_queries_of_postgres():
    with incidents.postgres() as server, contextlib.ExitStack() as stack:
        observer, holder, waiter = (Session(stack, server) for _ in range(3))
        observer.ask("create table stock as select 0 as items; select 1")
        screen = stack.enter_context(terminal.tracetop("-d", "0.2", "-p", server.process.pid, *EXACT, size=(100, 30)))
        screen.wait("postgres")
        screen.keys("6")
        screen.wait("Press e to time PostgreSQL queries")
        screen.keys("e")
        screen.wait(r"\[ \] PostgreSQL queries(.*\n)+ \[ \] postgresql:buffer")
        screen.keys("Enter")
        screen.until(lambda text: observer.ask("select 'ready'") and "select 'ready'" in text, "the first query")

        holder.ask("begin; update stock set items = 1 returning items")
        waiter.send("update stock set items = 2\n  returning items")
        harness.wait_for(lambda: observer.ask(
            "select count(*) from pg_locks where not granted and now() - waitstart > '2.5s'") == "1",
            "the update to have waited")
        holder.send("commit")
        equal(waiter.answer(), "2")
        screen.wait(rf"^ *{waiter.backend} .* held up by postgres \({holder.backend}\).* update stock set items = 2")
        screen.keys("/", "items = 2", "Enter", "Enter")
        screen.wait(rf"Text.*\n update stock set items = 2\n +returning items;(.*\n)+ held up by postgres \({holder.backend}\)")
        screen.quit()


def test_prepared_statements_and_checkpoints_of_postgres():
    with incidents.postgres() as server, harness.scratch() as folder:
        (folder / "script").write_text("select pg_sleep(0.01), :n::int;\ncheckpoint;\n")
        (report,), _ = harness.reports(
            "--summary", "-T", "spans,slow_spans,events", *EXACT, "-p", server.process.pid, "--preset=postgres-execution",
            "--preset=postgres-checkpoints", "--", *incidents.postgres_client(server, "pgbench"), "-n", "-Dn=1",
            "-Mprepared", "-t3", "-f", folder / "script", "postgres")
    sleeps = rows(report, "slow_spans", text="select pg_sleep(0.01), $1::int;")
    assert sleeps and all(span["duration_ns"] >= 10 * MS for span in sleeps), report["tables"]["slow_spans"]
    equal(harness.row(report, "spans", name="postgresql:checkpoint__start,postgresql:checkpoint__done")["count"], 3)
    # It is a global variable: the default of 128 MB, in pages.
    equal(harness.row(report, "events", name="postgresql:checkpoint__done")["last"]["buffers"], 16384)


COLLECTING = """
import gc
for _ in range(7):
    gc.collect()
print(sum(generation["collections"] for generation in gc.get_stats()), flush=True)
__import__("os")._exit(0)
"""


def test_collections_of_python():
    harness.need_root()
    harness.need_programs("/usr/bin/python3")
    (report,), printed = harness.reports("--summary", "-T", "spans,events", *EXACT, "--preset=python-collections",
                                         "--", "/usr/bin/python3", "-Ic", COLLECTING)
    equal(harness.row(report, "spans")["count"], int(printed))
    equal(harness.row(report, "events", name="python:gc__start")["last"], {"generation": 2})


JAVA = """
public class Main {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 4; i++) System.gc();
    }
}
"""


@harness.slow
def test_collections_of_the_jvm():
    harness.need_root()
    harness.need_programs("java")
    with harness.scratch() as folder:
        (folder / "Main.java").write_text(JAVA)
        (report,), printed = harness.reports(
            "--summary", "-T", "spans", *EXACT, "--preset=jvm-collections", "--preset=jvm-pauses", "--", "java",
            "-XX:+UseSerialGC", "-Xms256m", "-XX:TieredStopAtLevel=1", "-Xlog:gc", folder / "Main.java")
    equal(harness.row(report, "spans", name="hotspot:gc__begin,hotspot:gc__end")["count"],
          len(re.findall(r"Pause (Full|Young)", printed)))
    equal(harness.row(report, "spans", name="hotspot:vmops__begin,hotspot:vmops__end")["slowest"][0]["text"],
          "GenCollectFull")


harness.main()
