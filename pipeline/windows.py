"""Cut a long dialogue into overlapping windows, so that cost grows in proportion to its length."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

UNLABELLED = -1  # the class of an utterance that is only context


@dataclass(frozen=True)
class Window:
    span: range  # the utterances that are read
    core: range  # those that this window answers for

    @property
    def inner(self) -> slice:
        """Where the core lies within the span."""
        return slice(self.core.start - self.span.start, self.core.stop - self.span.start)


def windows(length: int, size: int, past: int, future: int) -> list[Window]:
    """Windows of at most `size` utterances whose cores cover the dialogue once."""
    found: list[Window] = []
    first = 0
    while first < length:
        start = max(0, first - past)
        stop = min(length, start + size)
        last = stop if stop == length else stop - future
        found.append(Window(range(start, stop), range(first, last)))
        first = last
    return found


def speaker_slots(speakers: Sequence[Hashable | None]) -> list[int | None]:
    """Number speakers by first turn, so that no result depends on a name."""
    slots: dict[Hashable, int] = {}
    return [None if speaker is None else slots.setdefault(speaker, len(slots)) for speaker in speakers]
