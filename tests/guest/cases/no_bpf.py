"""A kernel that is too old for the BPF source."""
import harness


def test_the_default_source_falls_back_to_perf_and_says_so():
    done = harness.run("--summary", "-f", "json", "--", "true")
    harness.equal(harness.parse_report(done.stdout)["source"], "perf")
    assert "5.15" in done.stderr and "perf" in done.stderr, done.stderr
