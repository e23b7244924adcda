"""Cut a long dialogue into overlapping windows, and work into batches, so that cost grows in proportion to length."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

UNLABELLED = -1  # the class of an utterance that is only context
Item = TypeVar("Item")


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


def batches(items: Iterable[Item], size: Callable[[Item], float], budget: float) -> list[list[Item]]:
    """Items of like size share a batch, which stays within `budget` when all are padded to its largest."""
    found: list[list[Item]] = []
    for item in sorted(items, key=size):
        if not found or (len(found[-1]) + 1) * size(item) > budget:
            found.append([])
        found[-1].append(item)
    return found


def speaker_slots(speakers: Sequence[Hashable | None]) -> list[int | None]:
    """Number speakers by first turn, so that no result depends on a name."""
    slots: dict[Hashable, int] = {}
    return [None if speaker is None else slots.setdefault(speaker, len(slots)) for speaker in speakers]
