"""Score a model against the labels that people gave."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from erc_pipeline.config.models import Model
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import DIMENSIONS, MODALITIES, Corpus, Utterance
from erc_pipeline.core.results import Json, Scores
from erc_pipeline.inputs.manifest import SPLIT_NAMES
from erc_pipeline.inputs.ratings import read_ratings
from erc_pipeline.model.metrics import agreement_of_ratings, summary
from erc_pipeline.workflows.classes import classes_of, keep_classes
from erc_pipeline.workflows.label import label_utterances
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.overlap import seen_in

WORST_ERRORS = 25


class Evaluation(Scores):
    def _repr_html_(self) -> str:
        from erc_pipeline.outputs.pages import evaluation_page

        return evaluation_page(self, whole=False)


def rows_to_score(task: Task, model: Model, split: str | None) -> tuple[set[Utterance], dict[str, int]]:
    """The rows, and how many labelled rows the model was trained or selected on."""
    corpus = task.corpus
    if split not in (None, "all"):
        splits = sorted({dialogue.split for dialogue in corpus.dialogues if dialogue.split})
        corpus.dialogues = [each for each in corpus.dialogues if each.split == SPLIT_NAMES.get(split.casefold(), split)]
        if not corpus.dialogues:
            raise ErcError(
                f"No row is in the split {split!r}. Splits here: {', '.join(splits) or 'none; drop --split'}."
            )
    rated = model.checkpoint.card.settings.affect
    rows = {row for row in corpus.utterances() if row.emotion or row.ratings.keys() & rated}
    if not rows:
        raise ErcError("There is nothing to score: no row has an `emotion`. Fill in that column of a manifest.")
    memory, content = model.checkpoint.group("seen"), task.run.cache.content
    trained = seen_in("train", memory, corpus.dialogues, content)
    selected = seen_in("dev", memory, corpus.dialogues, content) - trained
    if split is None:
        test = rows.intersection(task.only(d for d in corpus.dialogues if d.split == "test").corpus.utterances())
        rows = (rows - trained - selected) or test or selected
        if not rows:
            raise ErcError("The model was trained on every labelled row here. Give other rows, or --split all.")
    for seen, role in ((trained, "was trained on"), (selected, "chose its epoch on")):
        if seen:
            fate = "They are scored, which flatters it" if seen & rows else "They are left out"
            corpus.notes.append(f"Overlap: the model {role} {len(seen):,} of these labelled rows. {fate}.")
    return rows, {"trained_on": len(trained), "selected_on": len(selected), "scored": len(rows & (trained | selected))}


def label_scores(corpus: Corpus, rows: list[Utterance], labels: list[str], classes: Mapping[str, int]) -> Json:
    if not rows:
        return {}
    numbers = {row: number for number, dialogue in enumerate(corpus.dialogues) for row in dialogue.utterances}
    answers = np.stack([row.probabilities["all"] for row in rows])
    truth = np.array([classes[row.emotion or ""] for row in rows])
    wrong = np.flatnonzero(answers.argmax(1) != truth)
    errors = [
        {
            "dialogue": corpus.dialogues[numbers[rows[index]]].id,
            "id": rows[index].id,
            "text": rows[index].text,
            "emotion": labels[truth[index]],
            "predicted": labels[answers[index].argmax()],
            "confidence": float(answers[index].max()),
        }
        for index in sorted(wrong, key=lambda index: -answers[index].max())[:WORST_ERRORS]
    ]
    return summary(answers, truth, np.array([numbers[row] for row in rows]), labels) | {"worst_errors": errors}


def affect_scores(corpus: Corpus, rows: Sequence[Utterance]) -> Json:
    scores = {}
    for name in DIMENSIONS:
        if pairs := [
            (row.affect[name], row.ratings[name]) for row in rows if name in row.affect and name in row.ratings
        ]:
            scores[name] = agreement_of_ratings(*np.transpose(pairs))
        elif any(name in row.ratings for row in rows):
            corpus.notes.append(f"The model does not rate {name}, so those ratings are not scored.")
    return scores


def evaluate(task: Task, model: Model, split: str | None) -> Evaluation:
    corpus, labels, rules = task.corpus, model.checkpoint.card.labels, model.preset.sections.corpus
    read_ratings(corpus)
    keep_classes(corpus, rules, rules.drop_other_labels)
    rows, overlap = rows_to_score(task, model, split)
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if not rows.isdisjoint(dialogue.utterances)]
    classes = classes_of(corpus, labels)
    label_utterances(task, model)
    found = [row for row in corpus.utterances() if row in rows and row.probabilities]
    if not found:
        raise ErcError("No labelled row has a modality that the model can use. `check` shows what is missing.")
    if unscored := len(rows) - len(found):
        corpus.notes.append(f"{unscored:,} labelled rows have no usable modality, and are not scored.")
    labelled = [row for row in found if row.emotion]
    return Evaluation(
        model=model.name,
        labels=labels,
        utterances=len(labelled or found),
        unscored=unscored,
        overlap=overlap,
        modalities=dict(Counter(name for name in MODALITIES for row in labelled or found if name in row.vectors)),
        affect=affect_scores(corpus, found),
        failures=corpus.failures,
        notes=corpus.notes,
        **label_scores(corpus, labelled, labels, classes),
    )
