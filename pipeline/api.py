"""`Pipeline`: every command as a Python call."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from erc_pipeline.cache import Cache
from erc_pipeline.engine import Engine, Task
from erc_pipeline.errors import ErcError
from erc_pipeline.model.checkpoint import CARD, WORK_FOLDER
from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.models import load_model
from erc_pipeline.options import CallOptions, Options, listed
from erc_pipeline.outputs.guard import require_own_folder
from erc_pipeline.outputs.writing import Destination
from erc_pipeline.results import (
    AblationResult,
    CheckResult,
    Evaluation,
    ExportResult,
    ExtractResult,
    LabelledDialogue,
    LabelledUtterance,
    LabelResult,
    TrainResult,
)
from erc_pipeline.runner import Counts

Input = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Pipeline:
    """Takes the command line's options as keywords. Models stay loaded between calls.

    >>> Pipeline().label("dialogue.mp4").to_pandas()

    A file that cannot be read is listed in the result's `failures`. If nothing can be done, ErcError says why.
    """

    def __init__(
        self,
        *,
        cache: str | Path | None = None,
        jobs: int | None = None,
        device: str = "auto",
        scheduler: str | None = None,
        patience: float = 120,
        quiet: bool = False,
        **options: Unpack[CallOptions],
    ) -> None:
        self.cache, self.quiet = Cache(cache), quiet
        self.options = Options(**options)
        self._trained: Path | None = None
        self._engine = Engine(self.cache, jobs, device, scheduler, patience, quiet)

    @contextmanager
    def _task(self, inputs: Sequence[Input], options: CallOptions) -> Iterator[Task]:
        paths = [Path(x) for one in inputs for x in ([one] if isinstance(one, str | os.PathLike) else one)]
        with self._engine.display.shown():
            try:
                yield Task.read(self._engine, replace(self.options, **options), paths)
            except OSError as error:
                raise ErcError(f"{error.filename or 'A file'}: {error.strerror or error}.") from error

    def label(self, *inputs: Input, to: Sequence[Destination] = (), **options: Unpack[CallOptions]) -> LabelResult:
        """Give each utterance an emotion. The destinations in `to` are checked first, and written at the end."""
        with self._task(inputs, options) as task:
            corpus, files = task.corpus, task.corpus.files()
            for destination in to:
                destination.check(files, len(corpus.dialogues))
            model = load_model(task.options.model or self._trained, task.options.preset)
            stages, labels = task.label(model), model.checkpoint.card.labels
            result = LabelResult(
                model=model.name,
                labels=labels,
                dialogues=[
                    LabelledDialogue(d.id, d.split, [LabelledUtterance.of(one, labels) for one in d.utterances])
                    for d in corpus.dialogues
                ],
                stages=stages,
                inputs=files,
                failures=corpus.failures,
                notes=corpus.notes,
            )
        for destination in to:
            destination.write(result)
        return result

    def extract(self, *inputs: Input, **options: Unpack[CallOptions]) -> ExtractResult:
        """Fill the cache with text, audio and visual vectors: the preset's, or those that `model` reads."""
        with self._task(inputs, options) as task:
            model, corpus = task.options.model, task.corpus
            stages = task.extract(load_model(model, task.options.preset).preset if model else task.preset())
            missing: dict[str, Any] = {name: Counter() for name in MODALITIES}
            for one in corpus.utterances():
                for name, reason in one.missing.items():
                    missing[name][reason] += 1
            used = {name: counts for name, counts in stages.items() if counts.computed or counts.cached}
            return ExtractResult(
                dialogues=len(corpus.dialogues),
                utterances=sum(len(dialogue.utterances) for dialogue in corpus.dialogues),
                stages=used | {name: Counts() for name in MODALITIES if name not in used},
                missing={name: dict(reasons) for name, reasons in missing.items()},
                cache=self.cache.folder,
                failures=corpus.failures,
                notes=corpus.notes,
            )

    def export(
        self,
        *inputs: Input,
        output: str | Path,
        format: str | None = None,
        layout: str | None = None,
        **options: Unpack[CallOptions],
    ) -> ExportResult:
        """Write the vectors as npz, parquet or pickle."""
        from erc_pipeline.exporting import export

        with self._task(inputs, options) as task:
            model = load_model(task.options.model, task.options.preset) if task.options.model else None
            return export(task, model, Path(output), format, layout)

    def train(
        self,
        *inputs: Input,
        output: str | Path,
        init: str | Path | None = None,
        seed: int = 0,
        epochs: int | None = None,
        folds: int | None = None,
        **options: Unpack[CallOptions],
    ) -> TrainResult:
        """Train on the rows that have an `emotion`, and write the model to the folder `output`.

        After it, `label` and `evaluate` use the new model unless they are given another.
        """
        with self._task(inputs, options) as task:
            require_own_folder(Path(output), CARD, WORK_FOLDER)
            start = load_model(init, task.options.preset) if init else None
            from erc_pipeline.training import Trainer

            result = Trainer(task, seed, epochs, Path(output) / WORK_FOLDER, start).train(Path(output), folds)
        self._trained = result.folder.absolute()
        return result

    def evaluate(self, *inputs: Input, split: str | None = None, **options: Unpack[CallOptions]) -> Evaluation:
        """Score the model on a split, or else on the labelled rows that it was not trained on."""
        from erc_pipeline.evaluation import evaluate

        with self._task(inputs, options) as task:
            return evaluate(task, load_model(task.options.model or self._trained, task.options.preset), split)

    def ablate(
        self,
        *inputs: Input,
        seeds: int = 5,
        epochs: int | None = None,
        variants: str | Sequence[str] | None = None,
        split: str | None = None,
        **options: Unpack[CallOptions],
    ) -> AblationResult:
        """Train the model with each modality and each part left out, and compare."""
        with self._task(inputs, options) as task:
            from erc_pipeline.ablation import ablate

            return ablate(task, seeds, epochs, variants and listed(variants), split)

    def check(self, *inputs: Input, **options: Unpack[CallOptions]) -> CheckResult:
        """Say what was found, what is wrong with it, and what a run would compute."""
        from erc_pipeline.checking import check

        with self._task(inputs, options) as task:
            return check(task)

    def close(self) -> None:
        """Stop the workers. They start again if they are needed."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
