"""The report of one dialogue: a page on which a person listens, and corrects or codes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import DIMENSIONS, Failure
from erc_pipeline.core.results import Json, LabelledDialogue, LabelledUtterance, Labels
from erc_pipeline.outputs.figures import LINES_PER_REACH, colours_of
from erc_pipeline.outputs.manifest import input_cells
from erc_pipeline.outputs.pages import templates
from erc_pipeline.outputs.playback import source
from erc_pipeline.outputs.terminal import UNSURE

SAMPLED_BYTES = 2**18


def recording_key(file: Path) -> str:
    """Its place, and enough of its content to tell it from another recording saved over it."""
    sample = b""
    with suppress(OSError), file.open("rb") as stream:
        stream.seek(file.stat().st_size // 2)
        sample = stream.read(SAMPLED_BYTES)
    return digest(str(file.resolve()), sample.hex())


def line_keys(utterances: Sequence[LabelledUtterance]) -> Iterator[str]:
    """Keys that stay the same when lines elsewhere are added or changed."""
    repeats, before = Counter[str](), None
    for row in utterances:
        key, before = digest(row.file and row.file.name, row.start, row.end, row.text, before)[:12], row.text
        repeats[key] += 1
        yield f"{key}-{repeats[key]}"


def model_answers(utterance: LabelledUtterance) -> Json:
    return {
        "predicted": utterance.emotion,
        "chances": [round(chance, 3) for chance in utterance.probabilities.values()],
        "said": {name: max(alone.items(), key=lambda pair: pair[1]) for name, alone in utterance.alone.items()},
        "missing": utterance.missing,
    } | {name: getattr(utterance, name) for name in DIMENSIONS}


@dataclass(frozen=True)
class Report:
    path: Path | None
    labels: Sequence[str]  # those that the page offers
    blind: bool  # the page holds neither the model's answers nor other people's
    playable: bool
    indexed: bool  # an index lies beside it

    def storage_keys(self, dialogue: LabelledDialogue) -> Json:
        """Where the browser keeps edits. They follow the recording, but a blind page's are one coder's alone."""
        rows = dialogue.utterances
        recording = next((recording_key(row.file) for row in rows if row.file), None)
        given = [row.annotation for row in rows if row.annotation]
        page = str(self.path and self.path.resolve()) if self.blind or not recording else None
        lines = [(row.id, row.file and row.file.name, row.start, row.text) for row in rows]
        return {
            "key": digest(dialogue.id.rpartition("/")[2], recording, page, self.blind and given),
            "basis": digest(given) if given and not self.blind else None,
            "format1Key": None if self.blind and given else digest(dialogue.id, list(self.labels), self.blind, lines),
        }

    def page(self, result: Labels, dialogue: LabelledDialogue) -> str:
        """A recording of which no playable copy can be made joins the result's failures."""
        said = [replace(row, annotation=None) for row in dialogue.utterances] if self.blind else dialogue.utterances
        tracks: dict[Path, set[int | None]] = {}
        for row in said:
            if row.file:
                tracks.setdefault(row.file, set()).add(row.audio_track)
        folder = self.path.parent if self.path else Path()
        media = {file: source(file, sorted(own, key=str), folder, self.playable) for file, own in tracks.items()}
        broken = [Failure(str(file), entry.pop("failure")) for file, entry in media.items() if "failure" in entry]
        if self.playable:
            result.failures += [each for each in broken if each.file not in {x.file for x in result.failures}]
        numbers = {file: number for number, file in enumerate(media)}
        rows = [
            {"key": key, "cells": row.extra | input_cells(dialogue, row, None), "media": row.file and numbers[row.file]}
            | ({} if self.blind else model_answers(row))
            for row, key in zip(said, line_keys(said), strict=True)
        ]
        colours = colours_of([*result.labels, *self.labels, *(row.annotation for row in said if row.annotation)])
        data = self.storage_keys(dialogue) | {
            "name": dialogue.id,
            "modelLabels": result.labels,
            "labels": list(self.labels),
            "colours": list(colours.items()),
            "blind": self.blind,
            "unsure": UNSURE,
            "linesPerReach": LINES_PER_REACH,
            "media": list(media.values()),
            "rows": rows,
        }
        failures = [f"{Path(failure.file).name}: {failure.reason}." for failure in broken]
        page = templates().get_template("report.html")
        return page.render(data=data, model=result.model, indexed=self.indexed, failures=failures)
