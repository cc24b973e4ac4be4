"""What a trace's syscalls, requests and task states mean, beyond their names."""
import ctf_writer
import harness
from ctf_scenario import DISK, Dialect, Scenario
from ctf_writer import Comm, Long, Longs, lttng, perf
from harness import equal, row, rows
from traces import read

MSG_PEEK = 2


def running(style, **options):
    scenario = Scenario(Dialect(style, **options))
    scenario.switch(5000, 0, 0, 10)
    return scenario


def play(scenario):
    with harness.scratch() as folder:
        return read(ctf_writer.write(folder, scenario.dialect.style, scenario.events))[0]


@harness.each("by name", "by number")
def test_a_peek_moves_no_bytes(how):
    scenario = running(lttng() if how == "by name" else perf(), named_syscalls=how == "by name")
    for i, flags in enumerate((MSG_PEEK, 0, MSG_PEEK | 0x40)):
        if how == "by name":
            scenario.call(5100 + 20 * i, 0, "recvfrom", 100, fd=7, size=100, flags=flags)
        else:
            scenario.add(5100 + 20 * i, 0, "raw_syscalls:sys_enter", id=Long(45),
                      args=Longs([7, 0, 100, flags, 0, 0]))
            scenario.add(5110 + 20 * i, 0, "raw_syscalls:sys_exit", id=Long(45), ret=Long(100))
    equal(row(play(scenario), "files", path="(unknown fd 7)")["read_bytes"], 100)


def test_socketcall_is_the_call_that_it_makes():
    scenario = running(lttng())
    for i, (call, result) in enumerate(((9, 300), (10, 40), (99, -22))):
        scenario.add(5100 + 20 * i, 0, ":compat_syscall_entry_socketcall", call=call, args=Long(1))
        scenario.add(5110 + 20 * i, 0, ":compat_syscall_exit_socketcall", ret=Long(result))
    report = play(scenario)
    for name, errors in (("send", 0), ("recv", 0), ("socketcall", 1)):
        found = row(report, "syscalls", name=name)
        equal((found["calls"], found["errors"]), (1, errors), name)
    thread = row(report, "threads", tid=10)
    equal((thread["read_bytes"], thread["write_bytes"]), (1040, 1050))


@harness.each("lttng", "perf")
def test_discards_and_zeroing_count_as_diskstats_has_them(tracer):
    scenario = running(lttng() if tracer == "lttng" else perf())
    for i, rwbs in enumerate((2, 130, 0) if tracer == "lttng" else ("D", "DE", "N")):
        for at, name in enumerate(("issue", "complete")):
            scenario.add(5100 + 20 * i + at, 0, f"block:block_rq_{name}", dev=DISK,
                      sector=Long(5000), nr_sector=8, rwbs=rwbs)
    disk = row(play(scenario), "disks")
    equal([disk[key] for key in ("discards", "discard_bytes", "writes", "write_bytes")],
          [1, 4096, 3, 16384])


@harness.each(4, 8, 260)
def test_a_stopped_thread(state):
    scenario = running(lttng())
    scenario.switch(5100, 0, state, 0)
    scenario.add(6000, 0, "test:marker", text="end")
    equal(row(play(scenario), "threads", tid=10)["state"], "stopped")


def test_a_process_keeps_its_zombie_leaders_name():
    scenario = running(lttng())
    for tid, name, status in ((70, "server", 4), (71, "worker", 5)):
        scenario.add(5100, 0, ":lttng_statedump_process_state", tid=tid, pid=70, ppid=1,
                  name=Comm(name), status=status, file_table_address=Long(0))
    scenario.add(6000, 0, "test:marker", text="end")
    equal([p["comm"] for p in rows(play(scenario), "processes", pid=70)], ["server"])


harness.main()
