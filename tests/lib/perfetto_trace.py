"""Reads a Perfetto trace, and checks what Perfetto's own importer relies on.

The field numbers are those of protos/perfetto/trace/perfetto_trace.proto in Perfetto's source.
"""
import collections
import dataclasses

import harness

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
SWITCH, WAKING, SOFTIRQ_ENTRY, SOFTIRQ_EXIT, IRQ_ENTRY, IRQ_EXIT, NEWTASK = 4, 20, 24, 25, 36, 37, 235


def varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


class Message:
    """`message[n]` is the last value of field n, or None. Nested messages stay bytes."""

    def __init__(self, data):
        self.fields, at = collections.defaultdict(list), 0
        while at < len(data):
            key, at = varint(data, at)
            value, at = varint(data, at)
            assert key & 7 in (0, 2), f"wire type {key & 7}"
            if key & 7:
                assert at + value <= len(data), "a field is longer than its message"
                value, at = data[at:at + value], at + value
            self.fields[key >> 3].append(value)

    def __getitem__(self, number):
        return self.fields[number][-1] if self.fields[number] else None

    def text(self, number):
        return None if self[number] is None else self[number].decode()

    def messages(self, number):
        return [Message(data) for data in self.fields[number]]


@dataclasses.dataclass
class Track:
    name: str
    tid: int
    pid: int


@dataclasses.dataclass
class Slice:
    name: str
    track: Track
    start_ns: int
    duration_ns: int  # 0 for an instant, and None if it never ended
    args: dict
    stack: list  # outermost first


class Trace:
    def __init__(self, data):
        self.tracks, self.slices, self.counters = {}, [], collections.defaultdict(list)
        self.ftrace = collections.defaultdict(list)
        self.open = collections.defaultdict(list)
        for packet in Message(data).messages(1):
            assert packet[10], "a packet has no sequence"
            for descriptor in packet.messages(60):
                self.add_track(descriptor)
            for event in packet.messages(11):
                self.add_event(packet[8], event)
            for bundle in packet.messages(1):
                self.ftrace[bundle[1]] += bundle.messages(2)
        self.runs = [run for cpu in self.ftrace for run in self.runs_of(cpu)]

    def add_track(self, descriptor):
        parent = self.tracks[descriptor[5]] if descriptor[5] else Track("", None, None)
        track = Track(descriptor.text(2), parent.tid, parent.pid)
        for process in descriptor.messages(3):
            track = Track(process.text(6), None, process[1])
        for thread in descriptor.messages(4):
            track = Track(thread.text(5), thread[2], thread[1])
        earlier = self.tracks.setdefault(descriptor[1], track)
        harness.equal((earlier.tid, earlier.pid), (track.tid, track.pid), "a track's owner")
        earlier.name = track.name

    def add_event(self, time_ns, event):
        track, kind = self.tracks[event[11]], event[9]
        args = {arg.text(10): arg[4] if arg[6] is None else arg.text(6) for arg in event.messages(4)}
        if kind == COUNTER:
            self.counters[track.name].append(event[30])
        elif kind == END:
            ended = self.open[event[11]].pop()
            ended.duration_ns = time_ns - ended.start_ns
            ended.args.update(args)
            assert ended.duration_ns >= 0, ended
        else:
            stack = [frame.text(1) for frames in event.messages(55) for frame in frames.messages(1)]
            self.slices.append(Slice(event.text(23), track, time_ns, 0 if kind == INSTANT else None,
                                     args, stack))
            if kind == BEGIN:
                self.open[event[11]].append(self.slices[-1])

    def runs_of(self, cpu):
        """(cpu, tid, start_ns, duration_ns, the state that it left in) of each run that ended."""
        tid, since_ns = 0, 0
        for event in self.ftrace[cpu]:
            for switch in event.messages(SWITCH):
                harness.equal(switch[2], tid, f"the thread that leaves CPU {cpu}")
                assert event[1] >= since_ns, "a CPU's switches are out of order"
                if tid:
                    yield cpu, tid, since_ns, event[1] - since_ns, switch[4]
                tid, since_ns = switch[6], event[1]

    def events(self, kind):
        """Each ftrace event of a kind, as its common fields and its own."""
        return [(event, own) for events in self.ftrace.values() for event in events
                for own in event.messages(kind)]

    def named(self, name):
        return [found for found in self.slices if found.name == name]

    def run_ns(self, tid):
        return sum(run[3] for run in self.runs if run[1] == tid)


def export(*args, **options):
    """The trace of a run of tracetop, and what COMMAND printed."""
    with harness.scratch() as folder:
        done = harness.run("-f", "perfetto", "-o", folder / "trace", *args, **options)
        return Trace((folder / "trace").read_bytes()), done.stdout
