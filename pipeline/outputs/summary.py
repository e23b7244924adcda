"""A tidy table for statistics: a row for each dialogue and speaker, and optionally for each time bin."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from statistics import fmean

from erc_pipeline.core.labels import meaning
from erc_pipeline.core.records import DIMENSIONS, MODALITIES
from erc_pipeline.core.results import LabelledDialogue, LabelledUtterance, Labels
from erc_pipeline.outputs.manifest import Row

Said = Sequence[LabelledUtterance]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None


def language_column(row: LabelledUtterance) -> str:
    """Words that show no sign of another language are read as English."""
    return f"language_{row.language or ('en' if row.text else 'unknown')}"


def measures(said: Said, labels: Sequence[str], codes: Sequence[str]) -> Row:
    """`labels` are the model's, and `codes` are those that people gave."""
    timed = [row.end - row.start for row in said if row.start is not None and row.end is not None]
    answered, coded = [row for row in said if row.emotion], [meaning(row.annotation) for row in said if row.annotation]
    return (
        {"utterances": len(said), "labelled": len(answered), "seconds": round(sum(timed), 3) if timed else None}
        | {f"share_{label}": mean(row.emotion == label for row in answered) for label in labels}
        | {f"mean_p_{label}": mean(row.probabilities[label] for row in answered) for label in labels}
        | {f"mean_{name}": mean(getattr(row, name) for row in said) for name in DIMENSIONS}
        | {f"with_{name}": sum(name in row.modalities for row in said) for name in MODALITIES}
        | ({"coded": len(coded)} if codes else {})
        | {f"coded_share_{code}": mean(given == meaning(code) for given in coded) for code in codes}
    )


def constant_cells(dialogue: LabelledDialogue, said: Said) -> Row:
    constant = {name: x for name, x in said[0].extra.items() if x and all(row.extra.get(name) == x for row in said)}
    return constant | ({"split": dialogue.split} if dialogue.split else {})


def study_columns(speakers: Sequence[tuple[LabelledDialogue, Said]]) -> list[str]:
    """Those that are constant for most speakers. Anything is, for one who speaks once, so they do not count."""
    telling = [(dialogue, said) for dialogue, said in speakers if len(said) > 1] or speakers
    constant = Counter(name for dialogue, said in telling for name in constant_cells(dialogue, said))
    filled = Counter(name for _, said in telling for name in {name for x in said for name in x.extra if x.extra[name]})
    return [name for name, count in constant.items() if count >= filled[name] / 2]


def time_bins(dialogue: LabelledDialogue, said: Said, every: float | None) -> list[tuple[Row, Said]]:
    """An utterance counts in the bin where it starts. Those that are not on one clock share a row with no times."""
    if every is None:
        return [({}, said)]
    one_clock = len({row.file for row in dialogue.utterances if row.file}) <= 1
    width = Decimal(str(every))  # in floats, 0.3 // 0.1 is 2
    bins: dict[int, list[LabelledUtterance]] = {}
    for row in said:
        number = int(Decimal(str(row.start)) // width) if one_clock and row.start is not None else -1
        bins.setdefault(number, []).append(row)
    return [
        ({"start": float(number * width), "end": float((number + 1) * width)} if number >= 0 else {}, bins[number])
        for number in sorted(bins)
    ]


def summary_rows(result: Labels, every: float | None) -> tuple[list[str], list[Row]]:
    speakers: list[tuple[LabelledDialogue, Said]] = [
        (dialogue, [row for row in dialogue.utterances if row.speaker == speaker])
        for dialogue in result.dialogues
        for speaker in dict.fromkeys(row.speaker for row in dialogue.utterances)
    ]
    spellings = sorted({row.annotation for row in result.utterances if row.annotation})
    codes = list({meaning(code): code for code in spellings}.values())
    languages = dict.fromkeys(sorted(set(map(language_column, result.utterances))), 0)
    rows = [
        constant_cells(dialogue, said)
        | {"dialogue": dialogue.id, "speaker": said[0].speaker}
        | times
        | measures(part, result.labels, codes)
        | languages
        | Counter(map(language_column, part))
        for dialogue, said in speakers
        for times, part in time_bins(dialogue, said, every)
    ]
    keys = ["dialogue", "speaker", *(["start", "end"] if every else [])]
    return list(dict.fromkeys([*keys, *measures([], result.labels, codes), *languages, *study_columns(speakers)])), rows
