"""Writes CTF 1.8 traces in the manner of LTTng and perf, for tests that know what they put in.

An event is (time_ns, cpu, name, fields), and may have a fifth member, its contexts. The type of a
field follows from its first value: an int is 32 bits and signed, a str is a string, and the classes
below give the others.
"""
import collections
import dataclasses
import itertools
import struct
import uuid

PAGE = 4096
BOOT = "5a71a43c-1390-4365-9baf-111c565e78c3"


class Long(int):
    pass


class Enum(int):
    """Its labels name only 0 and 1."""


class Comm(str):
    """Sixteen characters."""


class Longs(list):
    pass


@dataclasses.dataclass
class Raw:
    """A member's declaration, with {} for its name, and its bytes."""
    declaration: str
    data: bytes


@dataclasses.dataclass
class Style:
    env: dict
    big: bool = False
    aligned: bool = False  # as on machines with no unaligned access
    header: str = "compact"  # or "large", or "plain" as perf's
    packed_metadata: bool = True
    crlf: bool = False
    cpu_id: bool = True  # without it, all CPUs share one stream
    per_packet: int = 1000
    rotate: bool = False  # a file for each packet
    frequency: int = 10**9
    offset_s: int = 1_700_000_000
    boot: str = BOOT


def lttng(release="6.1.0-9-amd64", version=(13, 9), **options):
    return Style({"hostname": "box", "domain": "kernel", "kernel_release": release,
                  "tracer_name": "lttng-modules", "tracer_major": 2, "tracer_minor": version[0],
                  "tracer_patchlevel": version[1]}, **options)


def ust(**options):
    return Style({"hostname": "box", "domain": "ust", "tracer_name": "lttng-ust",
                  "tracer_major": 2, "tracer_minor": 13}, **options)


def perf(release="6.1.0", **options):
    return Style({"host": "box", "domain": "kernel", "release": release, "machine": "x86_64",
                  "tracer_name": "perf"}, header="plain", packed_metadata=False, offset_s=0,
                 **options)


class Writer:
    def __init__(self, style):
        self.style = style
        self.order = ">" if style.big else "<"
        self.uuid = uuid.uuid4()
        self.classes = {}
        self.contexts = {}

    def integer(self, bits, signed=False, more=""):
        align = 1 if bits % 8 else bits if self.style.aligned else 8
        return f"integer {{ size = {bits}; align = {align}; signed = {int(signed)}; {more}}}"

    def declare(self, fields):
        def member(name, value):
            if isinstance(value, Raw):
                return value.declaration.replace("{}", name) + ";"
            if isinstance(value, Comm):
                return f"{self.integer(8, more='encoding = UTF8; ')} {name}[16];"
            if isinstance(value, str):
                return f"string {name};"
            if isinstance(value, Enum):
                return f'enum : {self.integer(64, True)} {{ "RUN" = 0, NAP }} {name};'
            if isinstance(value, list):
                return f"{self.integer(self.bits(value), True)} {name}[{len(value)}];"
            return f"{self.integer(self.bits(value), True)} {name};"
        return "struct {\n" + "".join(f"\t{member('_' + k, v)}\n" for k, v in fields.items()) + "}"

    @staticmethod
    def bits(value):
        if isinstance(value, (str, Raw)):
            return 8
        return 64 if isinstance(value, (Long, Longs, Enum)) else 32

    def metadata(self):
        style, number = self.style, self.integer
        clock = "map = clock.monotonic.value; "
        time = number(64, more=clock)
        header = f"struct {{ {number(32)} id; {time} timestamp; }}"
        if style.header != "plain":
            bits, low, align = (5, 27, 32) if style.header == "compact" else (16, 32, 16)
            header = f"""struct {{
                enum : {number(bits)} {{ compact = 0 ... {2**bits - 2}, extended }} id;
                variant <id> {{
                    struct {{ {number(low, more=clock)} timestamp; }} compact;
                    struct {{ {number(32)} id; {time} timestamp; }} extended;
                }} v;
            }} align({align if style.aligned else 8})"""
        env = "".join(f'\t{k} = "{v}";\n' if isinstance(v, str) else f"\t{k} = {v};\n"
                      for k, v in style.env.items())
        text = f"""/* CTF 1.8 */
            typealias {number(32)} := uint32_t;
            typealias {number(64)} := unsigned long;
            trace {{
                major = 1; minor = 8; uuid = "{self.uuid}";
                byte_order = {"be" if style.big else "le"};
                packet.header := struct {{
                    uint32_t magic; {number(8)} uuid[16]; uint32_t stream_id;
                    unsigned long stream_instance_id;
                }};
            }};
            env {{\n{env}}};
            clock {{
                name = monotonic; uuid = "{style.boot}"; absolute = true; // as LTTng's are
                freq = {style.frequency}; offset_s = {style.offset_s};
            }};
            stream {{
                id = 0;
                event.header := {header};
                packet.context := struct {{
                    {time} timestamp_begin; {time} timestamp_end;
                    unsigned long content_size; unsigned long packet_size;
                    unsigned long packet_seq_num; unsigned long events_discarded;
                    uint32_t {"cpu_id" if style.cpu_id else "spare"};
                }};
                event.context := {self.declare(self.contexts)};
            }};\n"""
        for name, (number, fields) in self.classes.items():
            text += (f'event {{ name = "{name}"; id = {number}; stream_id = 0;\n'
                     f"fields := {self.declare(fields)}; }};\n")
        data = text.replace("\n", "\r\n" if style.crlf else "\n").encode()
        if not style.packed_metadata:
            return data
        pieces = [data[at:at + 987] for at in range(0, len(data), 987)]
        return b"".join(struct.pack(f"{self.order}I16sIII5B987s", 0x75D11D57, self.uuid.bytes, 0,
                                    (37 + len(piece)) * 8, 1024 * 8, 0, 0, 0, 1, 8, piece)
                        for piece in pieces)

    def align(self, out, bits):
        out += bytes(-len(out) % (bits // 8) if self.style.aligned else 0)

    def put(self, out, bits, value):
        self.align(out, bits)
        out += (value % 2**bits).to_bytes(bits // 8, "big" if self.style.big else "little")

    def put_fields(self, out, types, fields):
        self.align(out, max(map(self.bits, types.values()), default=8))
        for name, first in types.items():
            value = fields[name]
            if isinstance(first, Raw):
                out += value.data
            elif isinstance(first, Comm):
                out += value.encode().ljust(16, b"\0")
            elif isinstance(first, str):
                out += value.encode() + b"\0"
            else:
                for element in value if isinstance(first, list) else [value]:
                    self.put(out, self.bits(first), element)

    def put_header(self, out, number, clock, last):
        style = self.style
        bits, low = (5, 27) if style.header == "compact" else (16, 32)
        short = number < 2**bits - 1 and 0 <= clock - last < 2**low
        if style.header == "plain":
            self.align(out, 64)
        elif style.header == "large":
            self.put(out, 16, number if short else 0xFFFF)
            if short:
                return self.put(out, 32, clock)
        elif short:
            clock %= 2**27
            return self.put(out, 32, number << 27 | clock if style.big else clock << 5 | number)
        else:
            self.align(out, 32)
            self.put(out, 8, 31 << 3 if style.big else 31)
        self.align(out, 64)
        self.put(out, 32, number)
        return self.put(out, 64, clock)

    def cycles(self, time_ns):
        return time_ns * self.style.frequency // 10**9

    def packet(self, cpu, sequence, span, events, discarded):
        out, last = bytearray(84), self.cycles(span[0])
        for time_ns, _, name, fields, *contexts in events:
            number, types = self.classes[name]
            self.put_header(out, number, self.cycles(time_ns), last)
            self.put_fields(out, self.contexts, contexts[0] if contexts else {})
            self.put_fields(out, types, fields)
            last = self.cycles(time_ns)
        size = len(out) + -len(out) % PAGE
        out[:84] = struct.pack(f"{self.order}I16sI7QI", 0xC1FC1FC1, self.uuid.bytes, 0, cpu,
                               *map(self.cycles, span), len(out) * 8, size * 8, sequence, discarded,
                               cpu)
        return out.ljust(size, b"\0")


def write(folder, style, events, lost=None, writer_class=Writer):
    """`lost` gives, by (cpu, packet), how many events were discarded at the end of that packet."""
    writer, streams = writer_class(style), collections.defaultdict(list)
    for event in events:
        writer.classes.setdefault(event[2], (len(writer.classes), event[3]))
        writer.contexts = writer.contexts or (event[4] if len(event) > 4 else {})
        streams[event[1] if style.cpu_id else 0].append(event)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata").write_bytes(writer.metadata())
    first, last = min(e[0] for e in events), max(e[0] for e in events)
    for cpu, own in streams.items():
        packets = [own[at:at + style.per_packet] for at in range(0, len(own), style.per_packet)]
        edges = [first, *(packet[0][0] for packet in packets[1:]), last]
        counts = itertools.accumulate((lost or {}).get((cpu, i), 0) for i in range(len(packets)))
        for i, (packet, count) in enumerate(zip(packets, counts)):
            # A ring of files is not in order of name.
            suffix = f"_{(i + 1) % len(packets)}" if style.rotate else ""
            with open(folder / f"chan_{cpu}{suffix}", "ab") as file:
                file.write(writer.packet(cpu, i, edges[i:i + 2], packet, count))
    return folder
