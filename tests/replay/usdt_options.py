"""Wrong uses of --usdt and --preset, and wrong files of presets."""
import os

import harness
from harness import RECORDING, run


@harness.each(("gc__start", "not one PROVIDER:NAME"), ("a:b,a:c", "not one PROVIDER:NAME"),
              ("a:b(string)", "'string' is not one of"), ("a:b(str", "must end with"), ("a:b(len)", "follow a str"),
              ("a:b(x:int,x:int)", "two arguments"), ("a:b(1st:int)", "is no name"),
              ("a:b(str,str,str,str)", "at most 3"), ("!a:b", "only excludes"))
def test_a_wrong_probe_is_refused(case):
    assert case[1] in run(f"--usdt={case[0]}", status=2).stderr


def test_an_unknown_preset_lists_the_known():
    assert "postgres-queries" in run("--preset=postgres", RECORDING, status=2).stderr


def with_presets(text, *args, **options):
    with harness.scratch() as folder:
        (folder / "tracetop").mkdir()
        (folder / "tracetop/presets").write_bytes(text)
        return run("--summary", *args, RECORDING, env={**os.environ, "XDG_CONFIG_HOME": str(folder)}, **options)


@harness.each((b"span=a:b,a:c", "line 1: a preset begins with its name"), (b"[x]\ntitle=X", "[x] needs exactly one span"),
              (b"[x]\nspan=a:b,a:c\nprobes=a:b", "line 3: a preset has title"), (b"[x]\nspan=a,b", "line 2: 'a' is no"),
              (b"[x]\nspan=a:b,a:c\nusdt=a:b(text)", "line 3: 'a:b(text)'"))
def test_a_wrong_file_names_its_line(case):
    assert case[1] in with_presets(case[0], status=2).stderr


def test_a_file_from_windows_adds_a_preset_and_replaces_another():
    text = "[Shop]\r\nSpan = a:b, a:c\r\n[Python-Collections]\r\nspan=a:b,a:c".encode("utf-16")
    assert with_presets(text, "--preset=x", status=2).stderr.endswith("jvm-pauses, python-collections, shop\n")


harness.main()
