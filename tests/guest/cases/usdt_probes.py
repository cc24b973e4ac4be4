"""Before Linux 6.6, each uprobe is a perf event of its own."""
import harness
from harness import equal, row


def test_probes_with_semaphores_strings_and_returns():
    (report,), _ = harness.reports(
        "--summary", "-T", "events,spans", "--max-overhead=100", "--syscalls=off", "--stacks=off",
        "--usdt=shop:order(int,item:str)", "--span=usdt_app:checkout",
        "--", harness.workload("usdt_app"), "order", 50, "checkout", 3, timeout=600)
    order = row(report, "events", name="shop:order")
    equal((order["count"], order["last"]["item"]), (50, "blue teapot"))
    equal(row(report, "spans")["count"], 3)
