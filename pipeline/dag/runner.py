"""Run stages: look every unit up, batch the misses, and keep the workers and the networks busy together."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Generic

import numpy as np

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import MemoryFile
from erc_pipeline.core.results import Counts
from erc_pipeline.core.windows import batches
from erc_pipeline.dag.cache import Cache, Entry
from erc_pipeline.dag.engine import Engine
from erc_pipeline.dag.stage import Inputs, Result, Stage, Target, Unit
from erc_pipeline.dag.workers import Batch, Output, prepare, stage_errors

Progress = Callable[[str, int, int], None]  # takes what is being done, how much is done, and the total
SECONDS_IN_FLIGHT = 150  # of media, for each worker: it bounds the memory that waits for the networks
MOST_BYTES_SENT = 2**25  # a longer recording in memory is decoded here, since each batch would copy all of it
CONFIRMED = "confirmed"  # marks an entry as newer than those that `Stage.may_be_wrong` doubts
ONCE_READ_IN_PART = {".m2ts", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".vob"}  # by 0.1.0, so they have new keys


@dataclass(eq=False)
class Pending(Generic[Target, Result]):
    """A stage that has been started."""

    stage: Stage[Any, Target, Result]
    units: list[Unit[Target]]
    misses: dict[str, list[Unit[Target]]] = field(default_factory=dict)  # by key: equal units are computed once
    done: int = 0
    total: int = 0


@dataclass(eq=False)
class Job:
    pending: Pending[Any, Any]
    keys: list[str]
    batch: Batch
    cost: float


class Run:
    def __init__(
        self, engine: Engine, progress: Progress, fail: Callable[[FileError], None], cache: Cache | None = None
    ) -> None:
        self.engine, self.cache, self.progress, self.fail = engine, cache or engine.cache, progress, fail
        self.only: Collection[str] | None = None  # when set, other stages just count their misses
        self.counts: dict[str, Counts] = defaultdict(Counts)
        self.contents: dict[Path, str] = {}
        self.for_workers: deque[Job] = deque()
        self.for_here: deque[Job] = deque()
        self.to_import: list[str] = []
        self.running: dict[Future[Output], Job] = {}

    def __call__(self, stage: Stage[Inputs, Target, Result], inputs: Inputs) -> Result:
        return self.result(self.start(stage, inputs))

    def start(self, stage: Stage[Inputs, Target, Result], inputs: Inputs) -> Pending[Target, Result]:
        """Queue the units that the cache lacks. Stages that are started together overlap."""
        pending, counts = Pending(stage, list(stage.units(inputs))), self.counts[stage.name]
        prefix = digest(stage.name, stage.version, stage.settings()) if pending.units else None
        for unit in pending.units:
            try:
                key = digest(prefix, [self.key_of(file) for file in unit.files], unit.content)
            except FileError as error:
                self.fail(error)
                unit.entry = stage.unreadable(error.reason)
                continue
            entry = self.cache.get(stage.name, key)
            if entry and (CONFIRMED in entry.arrays or not stage.may_be_wrong(entry)):
                unit.entry = entry
                counts.cached += unit.size
            elif self.only is not None and stage.name not in self.only:
                counts.computed += unit.size
            else:
                pending.misses.setdefault(key, []).append(unit)
                pending.total += unit.size
        if pending.misses:
            self.progress(stage.name, 0, pending.total)
            self.queue(pending)
        return pending

    def result(self, pending: Pending[Target, Result]) -> Result:
        try:
            while pending.misses:
                self.step()
        except BaseException:
            self.engine.close()  # what the workers still hold is of no use now
            raise
        return pending.stage.result((unit.target, unit.entry) for unit in pending.units if unit.entry)

    def key_of(self, file: Path) -> str:
        if file not in self.contents:
            self.contents[file] = self.cache.content(file)
        return self.contents[file] + " whole" * (file.suffix.lower() in ONCE_READ_IN_PART)

    def queue(self, pending: Pending[Any, Any]) -> None:
        stage, units = pending.stage, {key: equals[0] for key, equals in pending.misses.items()}
        remote = not stage.stays_local and (stage.decodes or self.engine.workers().computes)
        groups = defaultdict(list)
        for key, unit in units.items():
            groups[unit.group].append(key)
        for group in groups.values():
            for keys in batches(group, lambda key: units[key].cost, stage.batch_cost):
                cost = sum(units[key].cost for key in keys) if stage.decodes else 30
                file, patience = next(iter(units[keys[0]].files), None), self.engine.patience * (1 + cost / 30)
                batch = Batch(stage, [units[key].payload for key in keys], file, Path.cwd(), patience)
                heavy = isinstance(file, MemoryFile) and len(file.data) > MOST_BYTES_SENT
                (self.for_workers if remote and not heavy else self.for_here).append(Job(pending, keys, batch, cost))
        self.to_import += stage.imports()

    def feed(self) -> None:
        while self.for_workers:
            workers, cost = self.engine.workers(), sum(job.cost for job in self.running.values())
            if len(self.running) >= 2 * workers.count and cost >= SECONDS_IN_FLIGHT * workers.count:
                return
            job = self.for_workers.popleft()
            self.running[workers.submit(job.batch)] = job

    def step(self) -> None:
        """Finish one batch: one that a worker has ready, else one that needs no worker, else wait."""
        self.feed()
        while self.to_import:
            import_module(self.to_import.pop())
        done, _ = wait(self.running, 0 if self.for_here else None, FIRST_COMPLETED)
        future = next((future for future in self.running if future in done), None)
        job = self.running.pop(future) if future else self.for_here.popleft()
        self.feed()
        pending, stage = job.pending, job.pending.stage
        try:
            output, seconds = future.result() if future else prepare(job.batch)
            self.require_unchanged(pending.misses[job.keys[0]][0].files)
        except FileError as error:
            self.reject(job, error)
        else:
            began = time.perf_counter()
            if not (future and self.engine.workers().computes):
                with stage_errors(job.batch):
                    output = stage.compute(output, self.engine.runtime)
            self.counts[stage.name].seconds += seconds + time.perf_counter() - began
            self.store(job, output)
        self.progress(stage.name, pending.done, pending.total)

    def require_unchanged(self, files: Sequence[Path]) -> None:
        for file in files:
            if self.cache.content(file) != self.contents[file]:
                raise FileError(file, "changed while it was being read; run again once it is complete")

    def reject(self, job: Job, error: FileError) -> None:
        self.fail(error)
        for unit in (unit for key in job.keys for unit in job.pending.misses.pop(key)):
            if job.batch.file == Path(error.file):  # a copy of a bad file is bad too
                self.fail(FileError(unit.files[0], error.reason))
            unit.entry = job.pending.stage.unreadable(error.reason)
            job.pending.done += unit.size

    def store(self, job: Job, entries: Sequence[Entry]) -> None:
        for key, entry in zip(job.keys, entries, strict=True):
            if job.pending.stage.may_be_wrong(entry):
                entry.arrays[CONFIRMED] = np.ones(1, np.uint8)
            self.cache.put(job.pending.stage.name, key, entry)
            for unit in job.pending.misses.pop(key):
                unit.entry = entry
                job.pending.done += unit.size
                self.counts[job.pending.stage.name].computed += unit.size
