"""`Pipeline`: every command as a Python call."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from erc_pipeline.config.models import Model, load_model
from erc_pipeline.config.options import CallOptions, Options, listed
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.results import (
    AblationResult,
    Agreement,
    CheckResult,
    ExportResult,
    ExtractResult,
    Json,
    TrainResult,
)
from erc_pipeline.dag.cache import Cache, MemoryCache
from erc_pipeline.dag.engine import Engine
from erc_pipeline.dag.runner import Progress
from erc_pipeline.inputs.memory import Input, Rows, sources
from erc_pipeline.model.checkpoint import CARD, WORK_FOLDER
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.outputs.progress import Display
from erc_pipeline.outputs.writing import Destination
from erc_pipeline.workflows.evaluate import Evaluation, evaluate
from erc_pipeline.workflows.extract import extract
from erc_pipeline.workflows.label import LabelResult, label
from erc_pipeline.workflows.live import Live
from erc_pipeline.workflows.task import Task

if TYPE_CHECKING:
    from erc_pipeline.model.mtg_erc import MtgErc
    from erc_pipeline.model.pyg import DialogueDataset


class Pipeline:
    """Takes the command line's options as keywords. Models stay loaded between calls.

    >>> Pipeline().label("dialogue.mp4").to_pandas()

    A file that cannot be read is listed in the result's `failures`. If nothing can be done, ErcError says why.
    `cache=False` stores nothing of the input. `progress(stage, done, total)` is called in place of the progress bars.
    """

    def __init__(
        self,
        *,
        cache: str | Path | bool | None = None,
        jobs: int | None = None,
        device: str = "auto",
        scheduler: str | None = None,
        patience: float = 120,
        quiet: bool = False,
        progress: Progress | None = None,
        **options: Unpack[CallOptions],
    ) -> None:
        self.cache = MemoryCache() if cache is False else Cache(None if cache is True else cache)
        self.quiet, self._progress = quiet, progress
        self.options = Options(**options)
        self._trained: Path | None = None
        self._engine, self._display = Engine(self.cache, jobs, device, scheduler, patience), Display(quiet)
        self._lock = threading.RLock()  # a call uses every core, so threads take turns

    @contextmanager
    def _task(self, inputs: Sequence[Input], options: CallOptions) -> Iterator[Task]:
        cache = MemoryCache() if isinstance(self.cache, MemoryCache) else self.cache  # a new one for each call
        progress = self._progress or self._display.progress
        with self._running():
            yield Task.read(self._engine, progress, replace(self.options, **options), sources(inputs), cache)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._lock, self._display.shown():
            try:
                yield
            except OSError as error:
                raise ErcError(f"{error.filename or 'A file cannot be used'}: {error.strerror or error}.") from error

    def _model(self, options: Options) -> Model:
        return load_model(options.model or self._trained, options.preset, options.extractors)

    def label(self, *inputs: Input, to: Sequence[Destination] = (), **options: Unpack[CallOptions]) -> LabelResult:
        """Give each utterance an emotion. The destinations in `to` are checked first, and written at the end."""
        with self._task(inputs, options) as task:
            for destination in to:
                destination.check(self.cache.folder, task.corpus.files(), len(task.corpus.dialogues))
            result = label(task, self._model(task.options))
        for destination in to:
            destination.write(result)
        return result

    def live(self, **options: Unpack[CallOptions]) -> Live:
        """Start a conversation whose utterances are labelled as they are added, from the past alone."""
        chosen = replace(replace(self.options, **options), transcript=None, rttm=None, speakers=None, shard=None)
        model, progress = self._model(chosen), self._progress or (lambda *_: None)

        def label_rows(rows: Rows, cache: Cache) -> LabelResult:
            with self._running():
                return label(Task.read(self._engine, progress, chosen, [rows], cache), model)

        return Live(label_rows)

    def extract(self, *inputs: Input, **options: Unpack[CallOptions]) -> ExtractResult:
        """Fill the cache with text, audio and visual vectors: the preset's, or those that `model` reads."""
        with self._task(inputs, options) as task:
            return extract(task, self._model(task.options) if task.options.model else None)

    def export(
        self,
        *inputs: Input,
        output: str | Path,
        format: str | None = None,
        layout: str | None = None,
        force: bool = False,
        **options: Unpack[CallOptions],
    ) -> ExportResult:
        """Write the vectors as npz, parquet or pickle."""
        from erc_pipeline.workflows.export import export

        with self._task(inputs, options) as task:
            return export(
                task, self._model(task.options) if task.options.model else None, Path(output), format, layout, force
            )

    def dataset(self, *inputs: Input, **options: Unpack[CallOptions]) -> "DialogueDataset":
        """The vectors as a PyG dataset: the preset's, or those that `model` reads."""
        from erc_pipeline.workflows.graphs import pyg_dataset

        with self._task(inputs, options) as task:
            return pyg_dataset(task, self._model(task.options) if task.options.model else None)

    def train(
        self,
        *inputs: Input,
        output: str | Path,
        init: str | Path | None = None,
        seed: int = 0,
        epochs: int | None = None,
        folds: int | None = None,
        network: "type[MtgErc] | None" = None,
        on_epoch: Callable[[Json], object] | None = None,
        force: bool = False,
        **options: Unpack[CallOptions],
    ) -> TrainResult:
        """Train on the rows that have an `emotion`, and write the model to the folder `output`.

        `network` is a subclass of MtgErc to train in its place. `on_epoch` is given each epoch's scores.
        After it, `label` and `evaluate` use the new model unless they are given another.
        """
        with self._task(inputs, options) as task:
            Guard(self.cache.folder, force=force).check_folder(Path(output), CARD, WORK_FOLDER)
            start = load_model(init, task.options.preset, task.options.extractors) if init else None
            from erc_pipeline.workflows.train import train

            result = train(task, Path(output), start, seed, epochs, folds, network, on_epoch)
        self._trained = result.folder.absolute()
        return result

    def evaluate(self, *inputs: Input, split: str | None = None, **options: Unpack[CallOptions]) -> Evaluation:
        """Score the model on a split, or else on the labelled rows that it was not trained on."""
        with self._task(inputs, options) as task:
            return evaluate(task, self._model(task.options), split)

    def agree(self, *coders: str | Path, merged: str | Path | None = None, force: bool = False) -> Agreement:
        """Compare coders, each a file or a folder. `merged` gets a manifest of the labels on which they agree."""
        from erc_pipeline.workflows.agree import agree

        return agree(list(map(Path, coders)), Path(merged) if merged else None, Guard(self.cache.folder, force=force))

    def ablate(
        self,
        *inputs: Input,
        seeds: int = 5,
        epochs: int | None = None,
        variants: str | Sequence[str] | None = None,
        split: str | None = None,
        network: "type[MtgErc] | None" = None,
        **options: Unpack[CallOptions],
    ) -> AblationResult:
        """Train the model with each modality and each part left out, and compare."""
        with self._task(inputs, options) as task:
            from erc_pipeline.workflows.ablate import ablate

            return ablate(task, seeds, epochs, variants and listed(variants), split, network)

    def check(self, *inputs: Input, **options: Unpack[CallOptions]) -> CheckResult:
        """Say what was found, what is wrong with it, and what a run would compute."""
        from erc_pipeline.workflows.check import check

        with self._task(inputs, options) as task:
            return check(task)

    def close(self) -> None:
        """Stop the workers. They start again if they are needed."""
        with self._lock:
            self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
