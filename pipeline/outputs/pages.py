"""Self-contained HTML: the report of a dialogue, an index of several, and an evaluation."""

import base64
import io
import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from erc_pipeline.core.hashing import digest
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.results import Json, LabelledDialogue, Labels, Scores
from erc_pipeline.outputs.manifest import input_cells
from erc_pipeline.outputs.terminal import UNSURE, clock, headline_scores

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "neutral": "#b8bcc2",
    "surprise": "#56b4e9",
    "fear": "#cc79a7",
    "sadness": "#0072b2",
    "joy": "#f0c419",
    "disgust": "#009e73",
    "anger": "#d55e00",
}
SPARE_COLOURS = ("#332288", "#88ccee", "#117733", "#ddcc77", "#882255", "#44aa99", "#aa4499", "#999933")
NOTEBOOK_ROWS = 60


@cache
def templates() -> Environment:
    return Environment(loader=PackageLoader("erc_pipeline.outputs"), autoescape=True, trim_blocks=True)


def colours_of(labels: Sequence[str]) -> dict[str, str]:
    spare = cycle(SPARE_COLOURS)
    return {label: COLOURS.get(meaning(label)) or next(spare) for label in dict.fromkeys(labels)}


def link(file: Path, folder: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()))
    except ValueError:  # on another drive
        return file.resolve().as_uri()


def report_page(
    result: Labels,
    dialogue: LabelledDialogue,
    folder: Path,
    labels: Sequence[str],
    blind: bool,
    copies: dict[Path, Path],
) -> str:
    """A blind page does not hold the model's answers at all."""
    files = {file: index for index, file in enumerate(dict.fromkeys(u.file for u in dialogue.utterances if u.file))}
    rows: list[Json] = []
    for utterance in dialogue.utterances:
        row: Json = {
            "cells": utterance.extra | input_cells(dialogue, utterance, None),
            "media": utterance.file and files[utterance.file],
        }
        if not blind:
            said = {name: max(x.items(), key=lambda pair: pair[1]) for name, x in utterance.alone.items()}
            chances = [round(chance, 3) for chance in utterance.probabilities.values()]
            row |= {"predicted": utterance.emotion, "chances": chances, "said": said, "missing": utterance.missing}
        rows.append(row)
    offered = list(labels or result.labels)
    data = {
        "name": dialogue.id,
        # Corrections are kept for these utterances, whichever model labels them.
        "key": digest(
            dialogue.id, offered, blind, [(u.id, u.file and u.file.name, u.start, u.text) for u in dialogue.utterances]
        ),
        "modelLabels": result.labels,
        "labels": offered,
        "colours": list(
            colours_of([*result.labels, *offered, *(u.annotation for u in dialogue.utterances if u.annotation)]).items()
        ),
        "blind": blind,
        "unsure": UNSURE,
        "media": [{"name": file.name, "url": link(copies.get(file, file), folder)} for file in files],
        "rows": rows,
    }
    return templates().get_template("report.html").render(data=data, model=result.model)


def index_page(result: Labels, names: Sequence[str], blind: bool) -> str:
    entries = [
        {
            "url": quote(name),
            "id": dialogue.id,
            "utterances": len(dialogue.utterances),
            "speakers": len({utterance.speaker for utterance in dialogue.utterances if utterance.speaker}),
            "counts": Counter(utterance.emotion for utterance in dialogue.utterances if not blind),
        }
        for dialogue, name in zip(result.dialogues, names, strict=True)
    ]
    colours = {} if blind else colours_of(result.labels)
    return templates().get_template("index.html").render(entries=entries, colours=colours, failures=result.failures)


def notebook_table(result: Labels) -> str:
    page = templates().get_template("notebook.html")
    return page.render(
        utterances=result.utterances, limit=NOTEBOOK_ROWS, colours=colours_of(result.labels), clock=clock
    )


def confusion_picture(result: Scores, form: str) -> bytes:
    import numpy as np
    from matplotlib.figure import Figure

    counts, size = np.array(result.confusion), len(result.labels)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    figure = Figure((2 + 0.55 * size, 1.6 + 0.55 * size), layout="constrained")
    axes = figure.add_subplot(xlabel="Model", ylabel="True")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(size), result.labels, rotation=40, ha="right", parse_math=False)
    axes.set_yticks(range(size), result.labels, parse_math=False)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center", color="w" if shares[row, column] > 0.55 else "k")
    picture = io.BytesIO()
    figure.savefig(picture, format=form, dpi=130)
    return picture.getvalue()


def evaluation_page(result: Scores, whole: bool = True) -> str:
    picture = base64.b64encode(confusion_picture(result, "png")).decode()
    page = templates().get_template("evaluation.html")
    return page.render(result=result, scores=headline_scores(result), picture=picture, whole=whole)
