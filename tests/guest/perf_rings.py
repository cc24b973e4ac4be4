"""Perf rings where the guest's kernel can do more: modules, and CPUs that blink."""
import guest
import harness
from harness import equal, near, row, workload

LOADS = workload("perf_loads")


def test_a_module_that_is_loaded_later():
    report, _ = guest.summary("perf", """
        load-drivers ext4; mkfs.ext4 -q /dev/vda; mkdir /run/disk; mount /dev/vda /run/disk
        sleep 2
        dd if=/dev/zero of=/run/disk/file bs=4k count=9 oflag=sync status=none
        umount /run/disk""", "-e", "ext4:ext4_sync_file_enter")
    event = row(report, "events", comm="dd")
    equal((event["name"], event["count"], event["last"]["datasync"]),
          ("ext4:ext4_sync_file_enter", 9, 0))


def test_a_cpu_goes_and_returns_between_two_polls():
    control = "/sys/devices/system/cpu/cpu2/online"
    report, printed = harness.summary(
        *guest.options("perf"), "--perf-counter=faults", "-e", "signal:signal_generate",
        "--", "sh", "-ec", f"""
        kill -STOP $PPID; echo 0 >{control}; echo 1 >{control}; kill -CONT $PPID
        sleep 3
        taskset -c 2 {LOADS} faults 1000
        taskset -c 2 {LOADS} signals 50""")
    faults, _, pid = map(int, printed.split())
    assert report["incomplete"], "the CPU ran untraced for a while"
    near(row(report, "threads", comm="toucher")["perf"]["faults"], faults, 20, "faults")
    equal(row(report, "syscalls", pid=pid, name="kill")["calls"], 50, "kills")
    equal(row(report, "events", pid=pid)["count"], 51, "signals, with the SIGCHLD")


guest.main()
