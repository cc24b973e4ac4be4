"""Metadata on which libbabeltrace2 2.0 aborts gets an error, and tracetop ends by itself."""
import ctf_writer
import harness
from ctf_scenario import START_NS
from ctf_writer import Raw, ust
from traces import need_babeltrace

BYTE = "integer { size = 8; }"
# tracetop's own decoder declines a length in another scope.
DECLINED = Raw("integer { size = 8; encoding = UTF8; } {}[stream.event.context._size]", b"abc")
FIELDS = {
    "a name used twice": Raw(f"struct {{ {BYTE} a; {BYTE} _a; }} {{}}", b"ab"),
    "a range that runs backwards": Raw(f"enum : {BYTE} {{ a = 5 ... 1 }} {{}}", b"a"),
    "an option without a label":
        Raw(f"enum : {BYTE} {{ a }} tag; variant <tag> {{ {BYTE} b; }} {{}}", b"\0a"),
    "options that overlap":
        Raw(f"enum : {BYTE} {{ a = 0, b = 0 }} tag; variant <tag> {{ {BYTE} a; {BYTE} b; }} {{}}", b"\0a"),
}


@harness.each(*FIELDS)
def test_bad_metadata_is_an_error(name):
    need_babeltrace()
    with harness.scratch() as folder:
        ctf_writer.write(folder, ust(), [(START_NS, 0, "odd:one", {"text": DECLINED, "bad": FIELDS[name]},
                                          {"size": Raw(BYTE + " {}", b"\3")})])
        (said,) = harness.run("--summary", folder, status=1).stderr.splitlines()
    assert said.startswith("tracetop: ") and "libbabeltrace2" in said, said


harness.main()
