"""Give each utterance an emotion."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from erc_pipeline.config.models import Model
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.results import LabelledDialogue, LabelledUtterance, Labels
from erc_pipeline.extractors.table import Given
from erc_pipeline.outputs.manifest import manifest_rows
from erc_pipeline.outputs.writing import Destination
from erc_pipeline.stages.graph import find_labels
from erc_pipeline.workflows.extract import add_vectors, by_language, mask_all
from erc_pipeline.workflows.task import Task

if TYPE_CHECKING:
    import pandas


class LabelResult(Labels):
    def to_pandas(self) -> "pandas.DataFrame":
        """One row an utterance, with the columns of the CSV: the model's answer is in `predicted`."""
        import pandas

        columns, rows = manifest_rows(self, None)
        return pandas.DataFrame(rows, columns=columns)

    def save(self, path: str | Path, format: str | None = None, **options: Any) -> None:
        """Write the labels as `label -o` does. `labels=`, `blind=` and `playable=` set up a page.

        `force=True` replaces a file that would be refused.
        """
        Destination.of(Path(path), format, **options).write(self)

    def _repr_html_(self) -> str:
        from erc_pipeline.outputs.pages import notebook_table

        return notebook_table(self)


def label_utterances(task: Task, model: Model) -> None:
    card, preset = model.checkpoint.card, task.preset(model)
    for name, extractor in preset.extractors.items():
        if name != "text" and not isinstance(extractor, Given) and task.has_given_vectors():
            raise ErcError(
                f"The model reads {name} vectors from the extractor {preset.choices[name].extractor!r}, "
                "and a feature file holds others. Use --modalities text, or a model that was trained on that file."
            )
    for share, reader in by_language(task, model):
        add_vectors(share, task.preset(reader))
        find_labels(task.run, share.corpus, reader.checkpoint)
        version = reader.version
        for row in share.corpus.utterances():
            row.model = version if row.probabilities else None
    task.corpus.require_something()
    for name in (name for name in task.options.chosen if name not in card.dims):
        mask_all(task.corpus, name, f"the model was not trained on {name}")


def label(task: Task, model: Model) -> LabelResult:
    corpus, files, labels = task.corpus, task.corpus.files(), model.checkpoint.card.labels
    label_utterances(task, model)
    return LabelResult(
        model=model.name,
        labels=labels,
        dialogues=[
            LabelledDialogue(
                dialogue.id, dialogue.split, [LabelledUtterance.of(x, labels) for x in dialogue.utterances]
            )
            for dialogue in corpus.dialogues
        ],
        stages=dict(task.run.counts),
        inputs=files,
        cache=task.run.cache.folder,
        failures=corpus.failures,
        notes=corpus.notes,
    )
