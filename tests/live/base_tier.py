"""With no syscall probes, figures come from the kernel's own counts and agree with /proc and getrusage."""
import pathlib

import harness
from harness import equal, near, row, rows
from kernel import check_cpus_add_up, length_ns, observe


@harness.timing_dependent
@harness.each("off", "on")
def test_bytes_faults_and_modes_are_the_kernels(syscalls):
    with harness.scratch("/var/tmp") as folder:
        report, truth = observe("bpf", harness.workload("base_tier"), "counted", folder / "file",
                                options=(f"--syscalls={syscalls}", "-d", "100ms"))
    worker = row(report, "threads", tid=truth["pid"])
    equal(worker["syscalls"] is None, syscalls == "off", "whether the count of syscalls is unknown")
    equal((worker["read_bytes"], worker["write_bytes"]), (48 << 16, 32 << 16))
    equal((worker["read_bytes"], worker["write_bytes"]), (truth["rchar"], truth["wchar"]))
    equal(worker["dirtied_bytes"], truth["write_bytes"])
    equal(worker["major_faults"], truth["major_faults"])
    # The last sample is taken as it begins to exit.
    near(worker["minor_faults"], truth["minor_faults"], 2, "minor faults")
    near(100 * worker["system_ns"] / (worker["user_ns"] + worker["system_ns"]),
         100 * truth["system_us"] / (truth["user_us"] + truth["system_us"]), 5, "system time in %")


def test_bytes_are_exact_across_many_switches():
    report, truth = observe("bpf", harness.workload("base_tier"), "round-trips", 30000,
                            options=("--syscalls=off", "-d", "20ms"))
    child = row(report, "threads", tid=truth["pid"])
    equal((child["read_bytes"], child["write_bytes"]), (3 * 30000, 2 * 30000))


def test_sampled_softirqs_all_count():
    def count_in_proc():
        lines = pathlib.Path("/proc/softirqs").read_text(encoding="ascii").splitlines()
        return sum(int(word) for line in lines if "NET_RX:" in line for word in line.split()[1:])

    before = count_in_proc()
    report, _ = observe("bpf", harness.workload("base_tier"), "datagrams", 200000,
                        options=("--syscalls=off", "-d", "20ms"))
    assert 200000 <= row(report, "irqs", name="NET_RX")["count"] <= count_in_proc() - before
    equal(sum(irq["total_ns"] for irq in rows(report, "irqs", kind="soft")),
          sum(cpu["softirq_ns"] for cpu in rows(report, "cpus")), "the time in softirqs")
    check_cpus_add_up(report)
    # Timing each takes two events, and an emulator sends too slowly for any to be sampled.
    assert report["events"] < 2 * 200000 or length_ns(report) > 5 * 10**9, report["events"]


@harness.timing_dependent
def test_a_convoy_is_blamed_on_its_holder():
    report, truth = observe("bpf", harness.workload("culprits"), "convoy", 50, options=("--syscalls=off",))
    equal([stall["culprits"][0]["tid"] for stall in rows(report, "stalls", comm="waiter", kind="lock")],
          [truth["tid"]] * 8)


harness.main()
