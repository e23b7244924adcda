"""Labels that people coded on the tiers that we wrote. "Ana model" repeats the model's, which tells theirs apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from erc_pipeline.core.records import Cue

CONFIRMED = "!"


def middle(cue: Cue) -> float:
    return ((cue.start or 0) + (cue.end or 0)) / 2


def overlap(a: Cue, b: Cue) -> float:
    return min(a.end or 0, b.end or 0) - max(a.start or 0, b.start or 0)


def peoples_labels(emotions: Sequence[Cue], model: Sequence[Cue]) -> list[Cue]:
    """A label is still the model's after its boundaries are moved, or after Praat has joined it with the next."""
    times, found = list(map(middle, model)), []
    for label in (cue for cue in emotions if cue.text.strip()):
        first, last = bisect_left(times, label.start or 0), bisect_right(times, label.end or 0)
        beside = sorted(model[max(0, first - 1) : first + 1], key=lambda mark: abs(middle(mark) - middle(label)))
        if "".join(label.text.split()) != "".join("".join(x.text.split()) for x in model[first:last] or beside[:1]):
            found.append(label)
    return found


def with_codes(name: str, tiers: Mapping[str, Sequence[Cue]]) -> list[Cue]:
    """The speech of the tier `name`, each cue with the person's label that overlaps it most."""
    if f"{name} model" not in tiers:
        return list(tiers[name])
    labels, found = peoples_labels(tiers.get(f"{name} emotion", ()), tiers[f"{name} model"]), []
    for cue in tiers[name]:
        best = max(labels, key=lambda label: overlap(cue, label), default=None)
        # A boundary that was nudged into the next utterance does not label it.
        if best and overlap(cue, best) >= min(overlap(cue, cue), overlap(best, best)) / 2:
            cue = cue._replace(emotion=best.text.strip().removesuffix(CONFIRMED).strip() or None)
        found.append(cue)
    return found
