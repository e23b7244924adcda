"""One dialogue for subtitle players, ELAN and Praat."""

import html
import mimetypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.results import LabelledDialogue, LabelledUtterance
from erc_pipeline.inputs.transcripts.coded_tiers import CONFIRMED

SHORTEST_MILLISECONDS = 10


class Timed(NamedTuple):
    start: int  # milliseconds
    end: int
    utterance: LabelledUtterance


def timed(dialogue: LabelledDialogue) -> list[Timed]:
    found = [
        Timed(start := round(row.start * 1000), max(round(row.end * 1000), start + SHORTEST_MILLISECONDS), row)
        for row in dialogue.utterances
        if row.start is not None and row.end is not None
    ]
    if dialogue.utterances and not found:
        raise ErcError(f"The dialogue {dialogue.id} has no times, which this format needs. Use csv, json or html.")
    return sorted(found, key=lambda row: row.start)


def subtitles(dialogue: LabelledDialogue, form: str) -> str:
    from pysubs2.formats.subrip import SubripFormat
    from pysubs2.formats.webvtt import WebVTTFormat

    stamp = (WebVTTFormat if form == "vtt" else SubripFormat).ms_to_timestamp

    def escaped(text: str) -> str:
        text = re.sub(r"\{(?=\\)|\\(?=[Nnh])", "\\g<0>\u2060", text)  # players read these as ASS commands
        if form == "vtt":
            return html.escape(text, quote=False)
        # Many players show SRT's entities as they are, so escape only what would be read as markup.
        text = re.sub(r"&(?=#?\w+;)", "&amp;", text).replace("-->", "--&gt;")
        return re.sub(r"<(?=[^<>]*>)", "&lt;", text)

    blocks = ["WEBVTT\n"] if form == "vtt" else []
    for number, (start, end, row) in enumerate(timed(dialogue), 1):
        speaker = (
            "" if not row.speaker else (f"<v {escaped(row.speaker)}>" if form == "vtt" else f"{escaped(row.speaker)}: ")
        )
        emotion = escaped(f"[{row.emotion}] ") if row.emotion else ""
        blocks.append(f"{number}\n{stamp(start)} --> {stamp(end)}\n{speaker}{emotion}{escaped(row.text or '')}\n")
    return "\n".join(blocks)


def tiers(dialogue: LabelledDialogue) -> Iterator[tuple[str, str, list[Timed]]]:
    """Name, speaker and utterances. A tier cannot overlap itself, so a speaker who does gets a second one."""
    layers: dict[str, list[list[Timed]]] = {}
    for interval in timed(dialogue):
        own = layers.setdefault(interval.utterance.speaker or "speech", [])
        free = next((layer for layer in own if layer[-1].end <= interval.start), None)
        if free is None:
            own.append([interval])
        else:
            free.append(interval)
    for speaker, own in layers.items():
        for number, layer in enumerate(own, 1):
            yield speaker if number == 1 else f"{speaker} ({number})", speaker, layer


def tier_labels(utterance: LabelledUtterance, blind: bool) -> dict[str, str | None]:
    """People edit the emotion tier. The model tier repeats the model's labels, so that theirs can be told apart."""
    if blind:
        return {"emotion": None, "model": None}
    given, model = utterance.annotation, utterance.emotion
    return {"emotion": given + CONFIRMED if given and given == model else given or model, "model": model}


def write_eaf(dialogue: LabelledDialogue, file: Path, blind: bool) -> None:
    from pympi import Eaf

    document = Eaf(author="erc-pipeline")
    document.remove_tier("default")
    document.add_linguistic_type("emotion", "Symbolic_Association", timealignable=False)
    for media in dict.fromkeys(utterance.file for utterance in dialogue.utterances if utterance.file):
        document.add_linked_file(media.absolute().as_uri(), mimetype=mimetypes.guess_type(media.name)[0] or "video/*")
    for name, speaker, layer in tiers(dialogue):
        document.add_tier(name, "default-lt", part=speaker)
        for kind in ("emotion", "model"):
            document.add_tier(f"{name} {kind}", "emotion", parent=name, part=speaker)
        for start, end, utterance in layer:
            document.add_annotation(name, start, end, utterance.text or "")
            # pympi's own call would search the tier for the annotation that was just added.
            parent = f"a{document.maxaid}"
            for kind, label in tier_labels(utterance, blind).items():
                if label or (blind and kind == "emotion"):  # a blind coder gets an empty annotation to fill in
                    own = document.generate_annotation_id()
                    document.tiers[f"{name} {kind}"][1][own] = (parent, label or "", None, None)
    document.to_file(str(file))


def write_textgrid(dialogue: LabelledDialogue, file: Path, blind: bool) -> None:
    from praatio import textgrid

    last = max((span.end for span in timed(dialogue)), default=1000) / 1000
    grid = textgrid.Textgrid(0, last)
    model_tiers = []
    for name, _, layer in list(tiers(dialogue)) or [("speech", "", [])]:
        spans = [(start / 1000, end / 1000, row.text, tier_labels(row, blind)) for start, end, row in layer]
        grid.addTier(textgrid.IntervalTier(name, [(a, b, text or "") for a, b, text, _ in spans], 0, last))
        emotions = [(a, b, labels["emotion"] or "") for a, b, _, labels in spans]
        grid.addTier(textgrid.IntervalTier(f"{name} emotion", emotions, 0, last))
        points = [((a + b) / 2, labels["model"]) for a, b, _, labels in spans if labels["model"]]
        model_tiers.append(textgrid.PointTier(f"{name} model", points, 0, last))
    for tier in model_tiers:  # below the tiers that people work on
        grid.addTier(tier)
    grid.save(str(file), "long_textgrid", includeBlankSpaces=True)
