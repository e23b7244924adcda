"""Broadcast streams and DVD files are joined byte to byte, so their timestamps may start again at each part."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from av.container import InputContainer
from av.stream import Stream

JOINABLE_FORMATS = {"mpeg", "mpegts"}
LARGEST_STEP_BACK, LARGEST_GAP = 0.5, 10.0  # seconds; FFmpeg closes longer gaps too


@dataclass
class Run:
    """Packets of one stream whose timestamps follow on."""

    first_byte: int
    last_byte: int
    start: float
    end: float
    key_frames: list[tuple[float, int]] = field(default_factory=list)  # (time, byte), a second or more apart
    shift: float = 0.0  # puts it after the parts before it


def located(container: InputContainer) -> Iterator[tuple[int, Any]]:
    """(byte, packet). Of the packets that were stored together, only the first knows its place."""
    places: dict[int, int] = {}
    packet: Any
    for packet in container.demux():
        if packet.pos is not None:
            places[packet.stream.index] = packet.pos
        if packet.stream.index in places:
            yield places[packet.stream.index], packet


def runs_of(container: InputContainer) -> dict[int, list[Run]]:
    runs: dict[int, list[Run]] = defaultdict(list)
    latest: dict[int, float] = {}
    for byte, packet in located(container):
        if packet.pts is None or packet.stream.type not in ("audio", "video"):
            continue
        index, time = packet.stream.index, float(packet.pts * packet.time_base)
        decoded = time if packet.dts is None else float(packet.dts * packet.time_base)
        if index not in latest or not -LARGEST_STEP_BACK < decoded - latest[index] < LARGEST_GAP:
            runs[index].append(Run(byte, byte, time, time))
        run, latest[index] = runs[index][-1], decoded
        run.last_byte, run.end = byte, max(run.end, time + float((packet.duration or 0) * packet.time_base))
        if packet.is_keyframe and packet.pos is not None and (not run.key_frames or time > run.key_frames[-1][0] + 1):
            run.key_frames.append((time, byte))
    return runs


class Timeline:
    """One clock for all the parts of a file, from one pass over its packets."""

    def __init__(self, container: InputContainer) -> None:
        self.runs = runs_of(container)
        parts: list[list[Run]] = []
        for run in sorted((run for runs in self.runs.values() for run in runs), key=lambda run: run.first_byte):
            # A gap in one stream, while another goes on, is no join.
            if not parts or run.first_byte > max(other.last_byte for other in parts[-1]):
                parts.append([])
            parts[-1].append(run)
        self.is_joined, self.end = len(parts) > 1, 0.0
        for part in parts:
            shift = 0.0 if part is parts[0] else self.end - min(run.start for run in part)
            for run in part:
                run.shift = shift
            self.end = max(run.end for run in part) + shift

    def packets(self, container: InputContainer, stream: Stream, start: float) -> Iterator[Any]:
        """The stream's packets from a key frame before `start`, with their timestamps on this clock."""
        runs = self.runs[stream.index]
        earlier = [byte for run in runs for time, byte in run.key_frames if time + run.shift <= start]
        if len(earlier) > 1:
            container.seek(earlier[-2], unsupported_byte_offset=True)
        for byte, packet in located(container):
            if packet.stream is stream and runs:
                run = runs[max(0, bisect_right(runs, byte, key=lambda run: run.first_byte) - 1)]
                ticks = round(run.shift / packet.time_base) if packet.time_base else 0
                packet.pts, packet.dts = (None if x is None else x + ticks for x in (packet.pts, packet.dts))
                yield packet
