"""Writes the traces of ctf_writer.py with the metadata of CTF 2. The packets are the same."""
import json
import struct

import ctf_writer
from ctf_writer import Comm, Enum, Raw


def structure(members, **more):
    return {"type": "structure", **more, "member-classes": [
        {"name": name, "field-class": member} for name, member in members.items()]}


def sequence(fragments):
    return "".join(f"\x1e{json.dumps(fragment, indent=2)}\n" for fragment in fragments)


class Writer(ctf_writer.Writer):
    """The declaration of a Raw field is its field class. Only roles say what a header's fields are."""

    def integer(self, bits, signed=False, more=None):
        return {"type": f"fixed-length-{'signed' if signed else 'unsigned'}-integer", "length": bits,
                "byte-order": "big-endian" if self.style.big else "little-endian",
                "alignment": 1 if bits % 8 else bits if self.style.aligned else 8, **(more or {})}

    def role(self, bits, role):
        return self.integer(bits, more={"roles": [role]})

    def field_class(self, value):
        if isinstance(value, Raw):
            return value.declaration
        if isinstance(value, Comm):
            return "comm"
        if isinstance(value, str):
            return {"type": "null-terminated-string"}
        if isinstance(value, Enum):
            return self.integer(64, True, {"mappings": {"RUN": [[0, 0]], "NAP": [[1, 1]]}})
        if isinstance(value, list):
            return {"type": "static-length-array", "length": len(value),
                    "element-field-class": self.integer(self.bits(value), True)}
        return self.integer(self.bits(value), True)

    def declare(self, fields):
        return structure({name: self.field_class(value) for name, value in fields.items()})

    def header(self):
        def time(bits):
            return self.role(bits, "default-clock-timestamp")

        whole = structure({"class": self.role(32, "event-record-class-id"), "when": time(64)})
        if self.style.header == "plain":
            return whole
        bits, low, align = (5, 27, 32) if self.style.header == "compact" else (16, 32, 16)
        options = [{"field-class": structure({"when": time(low)}),
                    "selector-field-ranges": [[0, 2**bits - 2]]},
                   {"field-class": whole, "selector-field-ranges": [[2**bits - 1] * 2]}]
        return structure({"class": self.role(bits, "event-record-class-id"),
                          "rest": {"type": "variant", "options": options,
                                   "selector-field-location": {"path": ["class"]}}},
                         **{"minimum-alignment": align if self.style.aligned else 8})

    def fragments(self):
        style = self.style
        yield {"type": "preamble", "version": 2, "uuid": list(self.uuid.bytes)}
        yield {"type": "field-class-alias", "name": "comm",
               "field-class": {"type": "static-length-string", "length": 16}}
        yield {"type": "trace-class", "environment": style.env, "packet-header-field-class": structure({
            "a": self.role(32, "packet-magic-number"),
            "b": {"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]},
            "c": self.role(32, "data-stream-class-id"), "d": self.role(64, "data-stream-id")})}
        yield {"type": "clock-class", "id": "monotonic", "uid": style.boot, "origin": "unix-epoch",
               "frequency": style.frequency, "offset-from-origin": {"seconds": style.offset_s}}
        roles = ("default-clock-timestamp", "packet-end-default-clock-timestamp",
                 "packet-content-length", "packet-total-length", "packet-sequence-number",
                 "discarded-event-record-counter-snapshot")
        yield {"type": "data-stream-class", "default-clock-class-id": "monotonic",
               "event-record-header-field-class": self.header(),
               "event-record-common-context-field-class": self.declare(self.contexts),
               "packet-context-field-class": structure({
                   **{f"field{i}": self.role(64, role) for i, role in enumerate(roles)},
                   "cpu_id" if style.cpu_id else "spare": self.integer(32)})}
        for name, (number, fields) in self.classes.items():
            yield {"type": "event-record-class", "id": number, "name": name,
                   "payload-field-class": self.declare(fields)}

    def metadata(self):
        data = sequence(self.fragments()).replace("\n", "\r\n" if self.style.crlf else "\n").encode()
        if not self.style.packed_metadata:
            return data
        pieces = [data[at:at + 980] for at in range(0, len(data), 980)]
        return b"".join(struct.pack(f"{self.order}I16sIII5B3xI980s", 0x75D11D57, self.uuid.bytes, 0,
                                    (44 + len(piece)) * 8, 1024 * 8, 0, 0, 0, 2, 0, 44 * 8, piece)
                        for piece in pieces)


def write(folder, style, events, lost=None):
    return ctf_writer.write(folder, style, events, lost, Writer)
