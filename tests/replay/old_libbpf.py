"""A build where libbpf is too old for the BPF source, as on Ubuntu 22.04."""
import os
import subprocess

import harness
from harness import equal

OLD_LIBBPF = "Name: libbpf\nDescription: too old\nVersion: 0.5.0\nLibs: -lbpf\n"
SMALL = ("--without-lttng", "--disable-lto", "--disable-dependency-tracking", "CFLAGS=-O0")


def in_old_system(folder, *command):
    (folder / "libbpf.pc").write_text(OLD_LIBBPF)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(command, cwd=folder, env={**environment, "PKG_CONFIG_PATH": str(folder)},
                          capture_output=True, text=True, check=False)


@harness.slow
def test_it_builds_with_the_perf_source_and_says_what_is_missing():
    with harness.scratch() as folder:
        done = in_old_system(folder, harness.SOURCE / "configure", "-q", *SMALL)
        equal(done.returncode, 0, done.stderr)
        assert "perf source only: libbpf 0.5.0 is older than 1.0" in done.stderr, done.stderr
        done = in_old_system(folder, "make", "-s", f"-j{os.cpu_count()}", "tracetop")
        equal(done.returncode, 0, done.stderr)
        assert "libbpf" not in in_old_system(folder, "ldd", "tracetop").stdout
        said = harness.run("--source=bpf", "-bn1", program=folder / "tracetop", status=1).stderr
        assert "libbpf 0.5.0 is older than 1.0" in said and "--source=perf" in said, said


@harness.slow
def test_with_bpf_makes_that_an_error():
    with harness.scratch() as folder:
        done = in_old_system(folder, harness.SOURCE / "configure", "-q", "--with-bpf", *SMALL)
    assert done.returncode and "libbpf 0.5.0 is older than 1.0" in done.stderr, done.stderr


harness.main()
