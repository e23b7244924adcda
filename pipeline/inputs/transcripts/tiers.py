"""Praat TextGrid and ELAN files, where a tier is a speaker."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TRANSCRIPT_BYTES
from erc_pipeline.core.records import Cue, Word
from erc_pipeline.core.text_files import read_bytes, read_text
from erc_pipeline.extractors.speech.sentences import sentences

Intervals = Sequence[tuple[float, float, str]]
NOT_SPEECH = re.compile(
    r"(?:^|[\W_])(?:phon\w*|syllables?|segments?|emotions?|gestures?|comments?|notes?|translation)$"
)
LEVEL = re.compile(r"(?:^|[\W_]+)(words?|phrases?|sentences?|utterances?|text|transcript\w*|default|speech)\W*$", re.I)


def tier_cues(tiers: Mapping[str, Intervals]) -> list[Cue]:
    """Of a speaker's tiers ("Ana - words", "Ana - phrases") the coarsest is read. Words are joined into sentences."""
    by_speaker: dict[str, list[Intervals]] = {}
    for name, intervals in tiers.items():
        if (filled := [span for span in intervals if span[2].strip()]) and not NOT_SPEECH.search(name.casefold()):
            by_speaker.setdefault(LEVEL.sub("", name).strip(' "'), []).append(filled)
    cues = []
    for speaker, own in by_speaker.items():
        intervals = min(own, key=len)
        single_words = len(intervals) > 2 and not any(" " in text.strip() for _, _, text in intervals)
        if single_words and median(end - start for start, end, _ in intervals) < 0.7:
            groups = sentences([Word(start, end, text.strip()) for start, end, text in intervals])
            intervals = [(span[0].start, span[-1].end, " ".join(word.text for word in span)) for span in groups]
        cues += [Cue(start, end, speaker or None, text) for start, end, text in intervals]
    return cues


def read_textgrid(file: Path) -> list[Cue]:
    from praatio.utilities import errors, textgrid_io

    try:
        grid = textgrid_io.parseTextgridStr(read_text(file), includeEmptyIntervals=False)
        tiers: dict[str, list[tuple[float, float, str]]] = {}
        for tier in grid["tiers"]:
            if tier["class"] == "IntervalTier":
                tiers.setdefault(tier["name"], []).extend((float(a), float(b), x) for a, b, x in tier["entries"])
    except (errors.PraatioException, AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise FileError(file, "not a readable TextGrid; save it from Praat as a text file") from error
    return tier_cues(tiers)


def read_eaf(file: Path) -> list[Cue]:
    from pympi import Eaf

    read_bytes(file, MAX_TRANSCRIPT_BYTES)  # for its errors: pympi opens the file itself
    try:
        document = Eaf(str(file), suppress_version_warning=True)
        tiers: dict[str, list[tuple[float, float, str]]] = {}
        for name in document.get_tier_names():
            settings = document.get_parameters_for_tier(name)
            if not settings.get("PARENT_REF") and not NOT_SPEECH.search(name.casefold()):
                spans = sorted(
                    (a / 1000, b / 1000, text or "") for a, b, text in document.get_annotation_data_for_tier(name)
                )
                tiers.setdefault(settings.get("PARTICIPANT") or name, []).extend(spans)
    except Exception as error:  # pympi raises bare Exception for XML that it cannot parse
        raise FileError(file, "not a readable ELAN file; save it again from ELAN") from error
    return tier_cues(tiers)
