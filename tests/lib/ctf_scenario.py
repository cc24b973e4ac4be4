"""Four milliseconds of a two-CPU machine, as each tracer and kernel would have written them."""
import dataclasses

import ctf_writer
from ctf_writer import Comm, Enum, Long, Longs

START_NS = 5_000_000_000
END_US = 4000
NAMES = {0: "swapper", 10: "alpha", 11: "beta", 12: "child"}
NUMBERS = {"read": 0, "write": 1, "close": 3, "dup2": 33, "openat": 257}
DISK = 254 << 20


@dataclasses.dataclass
class Dialect:
    style: ctf_writer.Style
    preempted: int = 256
    idle: int = 128
    dead: int = 32
    killable: int = 2
    old_names: bool = False
    named_syscalls: bool = True
    contexts: bool = False
    fd_key: str = "file_table_address"
    enums: bool = False
    shuffled: bool = False


class Scenario:
    def __init__(self, dialect):
        self.dialect = dialect
        self.perf = dialect.style.env["tracer_name"] == "perf"
        self.current = {0: 0, 1: 0}
        self.events = []
        self.add_events()

    def add(self, us, cpu, event, **fields):
        system, name = event.split(":")
        tid, contexts = self.current[cpu], {}
        if self.perf:
            name = event
            fields = {"perf_tid": tid, "perf_pid": tid, "common_pid": tid,
                      **({} if self.dialect.style.cpu_id else {"perf_cpu": cpu}),
                      **{k.replace("tid", "pid"): str(v) if isinstance(v, Comm) else v
                         for k, v in fields.items()}}
        if self.dialect.shuffled and system in ("sched", "block"):
            fields = {"added": "text", **dict(reversed(fields.items()))}
        if self.dialect.contexts:
            contexts = {"tid": tid, "pid": tid, "procname": Comm(NAMES[tid])}
        self.events.append((START_NS + us * 1000, cpu, name, fields, contexts))

    def switch(self, us, cpu, state, tid):
        prev, prio = self.current[cpu], 120 if self.perf else 20
        self.add(us, cpu, "sched:sched_switch", prev_comm=Comm(NAMES[prev]), prev_tid=prev,
                 prev_prio=prio, prev_state=(Enum if self.dialect.enums else Long)(state),
                 next_comm=Comm(NAMES[tid]), next_tid=tid, next_prio=prio)
        self.current[cpu] = tid

    def task(self, us, cpu, name, tid, **more):
        self.add(us, cpu, f"sched:sched_{name}", comm=Comm(NAMES[tid]), tid=tid, **more)

    def enter(self, us, cpu, name, **args):
        if not self.dialect.named_syscalls:
            values = [v if isinstance(v, int) else 0 for v in args.values()]
            self.add(us, cpu, "raw_syscalls:sys_enter", id=Long(NUMBERS[name]),
                     args=Longs((values + [0] * 6)[:6]))
        elif self.perf:
            self.add(us, cpu, f"syscalls:sys_enter_{name}", __syscall_nr=NUMBERS[name], **args)
        else:
            self.add(us, cpu, (":sys_" if self.dialect.old_names else ":syscall_entry_") + name,
                     **args)

    def leave(self, us, cpu, name, result):
        if not self.dialect.named_syscalls:
            self.add(us, cpu, "raw_syscalls:sys_exit", id=Long(NUMBERS[name]), ret=Long(result))
        elif self.perf:
            self.add(us, cpu, f"syscalls:sys_exit_{name}", ret=Long(result))
        elif self.dialect.old_names:
            self.add(us, cpu, ":exit_syscall", ret=result)
        else:
            self.add(us, cpu, f":syscall_exit_{name}", ret=Long(result))

    def call(self, us, cpu, name, result, **args):
        self.enter(us, cpu, name, **args)
        self.leave(us + 10, cpu, name, result)

    def block(self, us, cpu, name):
        self.add(us, cpu, f"block:block_rq_{name}", dev=DISK, sector=Long(800), nr_sector=16,
                 rwbs="WS" if self.perf else 33)

    def dump(self):
        by_table = self.dialect.fd_key == "file_table_address"
        for tid in (10, 11):
            table = {"file_table_address": Long(0x1000 * tid)} if by_table else {}
            self.add(tid, 0, ":lttng_statedump_process_state", tid=tid, pid=tid, ppid=1,
                     name=Comm(NAMES[tid]), status=2, **table)
            self.add(tid, 0, ":lttng_statedump_file_descriptor", **(table or {"pid": tid}), fd=3,
                     flags=0, filename=f"/data/{NAMES[tid]}")
        self.add(20, 0, ":lttng_statedump_block_device", dev=DISK, diskname="vda")

    def interrupt(self):
        soft = "irq:softirq" if self.perf or self.dialect.old_names else "irq:irq_softirq"
        self.add(230, 0, "irq:irq_handler_entry", irq=5, name="eth0")
        self.add(240, 0, "irq:irq_handler_exit", irq=5, ret=1)
        self.add(240, 0, f"{soft}_entry", vec=3)
        self.add(260, 0, f"{soft}_exit", vec=3)
        vector = "irq_vectors:" if self.perf else ":x86_irq_vectors_"
        self.add(270, 0, f"{vector}local_timer_entry", vector=236)
        self.add(275, 0, f"{vector}local_timer_exit", vector=236)

    def birth(self):
        pids = {} if self.perf else {"parent_pid": 11, "child_pid": 12}
        self.add(2100, 1, "sched:sched_process_fork", parent_tid=11, child_comm=Comm("beta"),
                 child_tid=12, **pids)
        self.task(2110, 1, "wakeup_new", 12, target_cpu=0)
        self.switch(2300, 0, 0, 12)
        self.add(2400, 0, "sched:sched_process_exec", filename="/bin/child", tid=12, old_tid=12)
        self.task(2500, 0, "process_exit", 12)
        self.switch(2600, 0, self.dialect.dead, 0)

    def add_events(self):
        dialect = self.dialect
        self.add(0, 1, "test:marker", text="first")
        if not self.perf:
            self.dump()
        self.switch(100, 0, 0, 10)
        self.switch(100, 1, 0, 11)
        self.enter(200, 0, "read", fd=3, count=4096)
        self.interrupt()
        self.leave(300, 0, "read", 1000)
        self.enter(400, 0, "openat", dfd=-100, filename="/data/out", flags=1)
        self.switch(410, 0, dialect.killable, 0)
        if not dialect.old_names:
            self.task(900, 1, "waking", 10, target_cpu=1)
        self.task(900 if dialect.old_names else 950, 1, "wakeup", 10, target_cpu=1)
        self.switch(1000, 1, dialect.preempted, 10)
        self.leave(1100, 1, "openat", 4)
        self.call(1200, 1, "write", 500, fd=4, count=500)
        self.block(1250, 1, "insert")
        self.block(1260, 1, "issue")
        self.call(1400, 1, "dup2", 9, oldfd=4, newfd=9)
        self.call(1420, 1, "close", 0, fd=4)
        self.call(1500, 1, "write", 250, fd=9, count=250)
        self.call(1700, 1, "write", -9, fd=4, count=1)
        self.block(1800, 0, "complete")
        self.switch(2000, 1, 1, 11)
        self.birth()
        self.switch(3000, 1, dialect.idle, 0)
        self.add(END_US, 0, "test:marker", text="last")
