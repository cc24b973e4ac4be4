"""CTF 2 gives the figures of the same trace in CTF 1.8, and its bad metadata is refused by name."""
import os
import struct
import subprocess

import ctf2_writer
import ctf_writer
import harness
from ctf2_writer import sequence, structure
from ctf_scenario import START_NS, Dialect, Scenario
from ctf_writer import Raw, lttng, perf, ust
from harness import US, equal, row
from traces import need_babeltrace, read

DIALECTS = {
    "compact headers": Dialect(lttng()),
    "contexts, large headers": Dialect(lttng(header="large"), contexts=True),
    "enums, moved and added fields": Dialect(lttng(), enums=True, shuffled=True),
    "big-endian, aligned": Dialect(lttng(big=True, aligned=True)),
    "rotated files": Dialect(lttng(per_packet=4, rotate=True)),
    "plain text with CRLF": Dialect(lttng(crlf=True, packed_metadata=False)),
    "a slow clock": Dialect(lttng(frequency=10**6)),
    "perf's events": Dialect(perf()),
}
BYTE = {"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian"}


@harness.each(*DIALECTS)
def test_the_figures_of_ctf_1_8(name):
    dialect = DIALECTS[name]
    events = Scenario(dialect).events
    with harness.scratch() as folder:
        old, new = (read(writer.write(folder / writer.__name__, dialect.style, events))
                    for writer in (ctf_writer, ctf2_writer))
    equal((new[0]["events"], row(new[0], "threads", tid=10)["run_ns"]), (len(events), 1310 * US))
    equal(new, old)


def test_discarded_events_are_counted():
    events = [(START_NS + i * US, 0, "app:tick", {"n": i}) for i in range(30)]
    with harness.scratch() as folder:
        report, _ = read(ctf2_writer.write(folder, ust(per_packet=10), events, {(0, 1): 7}))
    equal((report["events"], report["lost_events"]), (30, 7))


def one_event(folder, fields):
    return ctf2_writer.write(folder, ust(packed_metadata=False), [(START_NS, 0, "app:one", fields)])


def test_every_kind_of_field():
    def at(*path, **origin):
        return {"path": path, **origin}

    def optional(*path, **more):
        return {"type": "optional", "selector-field-location": at(*path), "field-class": BYTE, **more}

    signed = {**BYTE, "type": "fixed-length-signed-integer"}
    inner = structure({
        "n": BYTE,
        "own": {"type": "dynamic-length-string",
                "length-field-location": at("inner", "n", origin="event-record-payload")},
        "outer": {"type": "dynamic-length-array", "element-field-class": BYTE,
                  "length-field-location": at(None, "n")}})
    choice = {"type": "variant", "selector-field-location": at("tag"), "options": [
        {"name": "up", "selector-field-ranges": [[0, 9]], "field-class": BYTE},
        {"name": "down", "selector-field-ranges": [[-100, -50], [-9, -1]],
         "field-class": {"type": "null-terminated-string"}}]}
    fields = {
        "n": Raw(BYTE, b"\2"), "inner": Raw(inner, b"\3abc\7\x08"),
        "tag": Raw(signed, b"\xfe"), "choice": Raw(choice, b"low\0"),
        "yes": Raw({**BYTE, "type": "fixed-length-boolean"}, b"\1"),
        "present": Raw(optional("yes"), b"\x09"),
        "absent": Raw(optional("n", **{"selector-field-ranges": [[5, 6]]}), b""),
        "blob": Raw({"type": "dynamic-length-blob", "length-field-location": at("n")}, b"\1\2"),
        "real": Raw({**BYTE, "type": "fixed-length-floating-point-number", "length": 64},
                    struct.pack("<d", 2.5)),
        "last": 77,
    }
    with harness.scratch() as folder:
        last = row(read(one_event(folder, fields))[0], "events")["last"]
    equal(last, {"n": 2, "inner": {"n": 3, "own": "abc", "outer": [7, 8]}, "tag": -2,
                 "choice": {"down": "low"}, "yes": 1, "present": {"value": 9}, "absent": {"none": {}},
                 "blob": [1, 2], "real": 2.5, "last": 77})


def refusal(folder):
    return harness.run("--summary", folder, status=1,
                       env={**os.environ, "TRACETOP_DECODER": "fast"}).stderr


def test_what_the_fast_decoder_declines_takes_babeltrace_2_1():
    need_babeltrace()
    is_older = subprocess.call(["pkg-config", "--atleast-version=2.1", "babeltrace2"])
    with harness.scratch() as folder:
        one_event(folder, {"n": Raw({"type": "variable-length-unsigned-integer"}, b"\xac\2"),
                           "blob": Raw({"type": "static-length-blob", "length": 2}, b"\1\2")})
        done = harness.run("--summary", folder, status=int(bool(is_older)))
        if is_older:
            assert "variable length" in done.stderr and "libbabeltrace2" in done.stderr, done.stderr
        else:
            equal(row(read(folder, "")[0], "events")["last"], {"n": 300, "blob": [1, 2]})


BAD_FIELDS = {
    "no field class is called 'nothing'": "nothing",
    "no kind of field class is called 'tuple'": {"type": "tuple"},
    "'length' is no int": {**BYTE, "length": "8"},
    "'length' is negative": {**BYTE, "length": -8},
    "a number has 128 bits": {**BYTE, "length": 128},
    "'alignment' is no power of two": {**BYTE, "alignment": 24},
    "a range is no pair of integers": {**BYTE, "mappings": {"odd": [3]}},
    "'length-field-location' leads out of its scope":
        {"type": "dynamic-length-blob", "length-field-location": {"path": [None, "n"]}},
    "integers of variable length": {"type": "variable-length-unsigned-integer"},
}


@harness.each(*BAD_FIELDS)
def test_a_bad_field_class_is_refused(cause):
    with harness.scratch() as folder:
        said = refusal(one_event(folder, {"bad": Raw(BAD_FIELDS[cause], b"")}))
    assert "fragment 6: event app:one: " in said and cause in said, said


def test_bad_fragments_are_refused():
    preamble = {"type": "preamble", "version": 2}

    def alias(name, meant):
        return {"type": "field-class-alias", "name": name, "field-class": meant}

    def header(name):
        return {"type": "trace-class", "packet-header-field-class": name}

    doubling = [alias(f"a{i + 1}", structure({name: f"a{i}" for name in "wxyz"})) for i in range(14)]
    with harness.scratch() as folder:
        path = one_event(folder, {"n": 1}) / "metadata"
        for text, cause in (
                (sequence([{"type": "trace-class"}]), "fragment 1: it is no preamble"),
                (sequence([{**preamble, "version": 3}]), "it is CTF 3"),
                (sequence([preamble]) + "\x1e{]\n", "fragment 2: it is no JSON"),
                (sequence([preamble, alias("a", "a"), header("a")]), "nest deeper than the limit"),
                (sequence([preamble, alias("a0", BYTE), *doubling, header("a14")]),
                 "limit of 1000000 types")):
            path.write_text(text)
            said = refusal(folder)
            assert cause in said, said


def test_metadata_that_is_cut_short_gives_what_it_describes():
    events = [(START_NS, 0, "app:first", {"n": 1}), (START_NS + US, 0, "app:second", {"n": 2})]
    with harness.scratch() as folder:
        path = ctf2_writer.write(folder, ust(packed_metadata=False), events) / "metadata"
        path.write_bytes(path.read_bytes()[:-20])
        report, errors = read(folder)
    equal(row(report, "events")["name"], "app:first")
    assert "is cut short" in errors, errors


harness.main()
