"""Praat TextGrid and ELAN files, where a tier is a speaker."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TRANSCRIPT_BYTES
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_bytes, read_text
from erc_pipeline.inputs.transcripts.coded_tiers import with_codes
from erc_pipeline.inputs.transcripts.timing import is_word_list, joined_words

NOT_SPEECH = re.compile(
    r"(?:^|[\W_])(?:phon(?:e|em|et|ol)\w*|phon|syllables?|segments?|emotions?|comments?|notes?|translation|gloss\w*"
    r"|gest(?:ur\w+|ik|es?)?|gaze|blick|posture|nods?|head|hands?|face|facial\w*|(?:eye)?brows?|non-?verbal|ft|mb|ge)"
    r"(?:[\W_]+(?:\w{1,3}|\w+ments?|phases?|types?|direction|target)|[@_-].*)?$",
    re.I,
)
LEVEL = re.compile(
    r"(?:^|[\W_]+)(?:words?|phrases?|sentences?|utterances?|text|transcript\w*|default|speech)\W*$|^(?:tx|ref)@", re.I
)
IDENTIFIER = re.compile(r"\S*\d\S*(?<![.?!])|")
EXPONENT = re.compile(r"^(\s*(?:xmin|xmax|number) ?= ?)(-?[\d.]+e[-+]?\d+)", re.M | re.I)


def is_speech(name: str) -> bool:
    return not NOT_SPEECH.search(name)


def tier_cues(tiers: Mapping[str, Sequence[Cue]]) -> list[Cue]:
    """Of a speaker's tiers ("Ana - words", "Ana - phrases") the coarsest is read. Words are joined into sentences."""
    by_speaker: dict[str, list[Sequence[Cue]]] = {}
    for name, intervals in tiers.items():
        if filled := [cue for cue in intervals if cue.text.strip()]:
            by_speaker.setdefault(LEVEL.sub("", name).strip(' "'), []).append(filled)
    cues = []
    for speaker, own in by_speaker.items():
        named = [cue._replace(speaker=speaker or None) for cue in min(own, key=len)]
        cues += (
            joined_words(named, by_turn=False)
            if is_word_list(named) and not any(cue.emotion for cue in named)
            else named
        )
    return cues


def unread(names: Collection[str], read: Collection[str]) -> list[str]:
    coded = {f"{name} {kind}" for name in read if f"{name} model" in names for kind in ("emotion", "model")}
    return [f"the tier {name!r}" for name in names if name not in read and name not in coded]


def read_textgrid(file: Path) -> Transcript:
    from praatio.utilities import errors, textgrid_io

    try:
        text = EXPONENT.sub(lambda time: f"{time[1]}{float(time[2]):.9f}", read_text(file))  # praatio reads none
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=False)
        every: dict[str, list[Cue]] = {}
        for tier in grid["tiers"]:  # a point has one time, and an interval two
            spans = [Cue(float(entry[0]), float(entry[-2]), None, entry[-1]) for entry in tier["entries"]]
            every.setdefault(tier["name"], []).extend(spans)
        names = [tier["name"] for tier in grid["tiers"] if tier["class"] == "IntervalTier" and is_speech(tier["name"])]
        tiers = {name: with_codes(name, every) for name in names}
    except (errors.PraatioException, AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise FileError(file, "not a readable TextGrid; save it from Praat as a text file") from error
    return Transcript(tier_cues(tiers), "TextGrid", unread(every, tiers))


def annotations(document: Any, tier: str, offset: int) -> list[Cue]:
    """The parts of a subdivided annotation have no times of their own, and are joined."""
    spans: list[tuple[int, int, str]] = []
    for start, end, text, *_ in document.get_annotation_data_for_tier(tier):
        if spans and (start is None or (start, end) == spans[-1][:2]):
            start, _, before = spans.pop()
            text = f"{before} {text or ''}"
        spans.append((start, end, (text or "").strip()))
    return [Cue(max(0, a + offset) / 1000, max(0, b + offset) / 1000, None, text) for a, b, text in sorted(spans)]


def words_tier(document: Any, tier: str) -> str | None:
    """This tier if it holds speech. If it holds only ids such as "story.001", the tier of words under it."""
    kind = document.get_parameters_for_tier(tier)["LINGUISTIC_TYPE_REF"]
    coded = document.linguistic_types.get(kind, {}).get("CONTROLLED_VOCABULARY_REF")
    values = [(span[2] or "").strip() for span in document.get_annotation_data_for_tier(tier)]
    if not all(map(IDENTIFIER.fullmatch, values)):
        return tier if is_speech(tier) and is_speech(kind) and not coded else None
    children = sorted(document.get_child_tiers_for(tier), key=lambda name: not re.search("tx|text|transcr|orth", name))
    return next(filter(None, (words_tier(document, child) for child in children)), None)


def speech_tiers(document: Any) -> dict[str, list[str]]:
    """By speaker. Where one of a person's tiers is named as speech or after them, their others are something else."""
    found: dict[str, list[str]] = {}
    for name in document.get_tier_names():
        settings = document.get_parameters_for_tier(name)
        if not settings.get("PARENT_REF") and (tier := words_tier(document, name)):
            found.setdefault(settings.get("PARTICIPANT") or name, []).append(tier)
    return {
        speaker: [tier for tier in tiers if LEVEL.search(tier) or tier.split(" (")[0] == speaker] or tiers
        for speaker, tiers in found.items()
    }


def media_offset(document: Any, file: Path) -> int:
    """ELAN's clock starts this many milliseconds into the recording: the file's namesake, or else the first."""
    linked = sorted(document.media_descriptors, key=lambda x: Path(unquote(x.get("MEDIA_URL", ""))).stem != file.stem)
    return int(linked[0].get("TIME_ORIGIN") or 0) if linked else 0


def read_eaf(file: Path) -> Transcript:
    from pympi import Eaf

    read_bytes(file, MAX_TRANSCRIPT_BYTES)  # for its errors: pympi opens the file itself
    try:
        document = Eaf(str(file), suppress_version_warning=True)
        chosen, offset = speech_tiers(document), media_offset(document, file)
        tiers = {}
        for speaker, names in chosen.items():
            coded = (name + kind for name in names for kind in ("", " emotion", " model"))
            every = {name: annotations(document, name, offset) for name in coded if name in document.tiers}
            own = [with_codes(name, every) for name in names]
            coarse = [cues for cues in own if not is_word_list(cues)] or own
            tiers[speaker] = [cue for cues in coarse for cue in cues]
    except Exception as error:  # pympi raises bare Exception for XML that it cannot parse
        raise FileError(file, "not a readable ELAN file; save it again from ELAN") from error
    filled = [name for name, (aligned, referring, *_) in document.tiers.items() if aligned or referring]
    return Transcript(tier_cues(tiers), "ELAN", unread(filled, [name for names in chosen.values() for name in names]))
