"""Self-contained HTML: an index of reports, an evaluation, and a notebook's table."""

import base64
from collections import Counter
from collections.abc import Sequence
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from erc_pipeline.core.results import Labels, Scores
from erc_pipeline.outputs.figures import colours_of, confusion_picture
from erc_pipeline.outputs.terminal import clock, headline_scores

NOTEBOOK_ROWS = 60


@cache
def templates() -> Environment:
    return Environment(loader=PackageLoader("erc_pipeline.outputs"), autoescape=True, trim_blocks=True)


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


def evaluation_page(result: Scores, whole: bool = True) -> str:
    picture = base64.b64encode(confusion_picture(result, "png")).decode() if result.confusion else None
    page = templates().get_template("evaluation.html")
    return page.render(result=result, scores=headline_scores(result), picture=picture, whole=whole)
