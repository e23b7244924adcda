"""Run stages in order: look every unit up, batch the misses, and keep the workers and the networks busy together."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from erc_pipeline.cache import Cache, Entry
from erc_pipeline.content import digest
from erc_pipeline.errors import FileError
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.records import Corpus
from erc_pipeline.stages.base import Stage, Unit
from erc_pipeline.workers import Workers

Progress = Callable[[str, int, int], None]  # hears what is being done, how much is done, and the total
SECONDS_IN_FLIGHT = 150  # of media, for each worker: it bounds the memory that waits for the networks


@dataclass
class Counts:
    computed: int = 0
    cached: int = 0
    seconds: float = 0.0  # spent in its batches, in the workers and here


@dataclass(eq=False)
class Job:
    stage: Stage
    units: list[Unit]

    @property
    def cost(self) -> float:
        return sum(unit.cost for unit in self.units) if self.stage.decodes else 30


def batches(stage: Stage, units: Sequence[Unit]) -> Iterator[list[Unit]]:
    """Within a group, like costs share a batch, so that little is padding."""
    groups: dict[Any, list[Unit]] = {}
    for unit in units:
        groups.setdefault(unit.group, []).append(unit)
    for members in groups.values():
        batch: list[Unit] = []
        total = 0.0
        for unit in sorted(members, key=lambda unit: unit.cost):
            if batch and total + unit.cost > stage.batch_cost:
                yield batch
                batch, total = [], 0.0
            batch.append(unit)
            total += unit.cost
        yield batch


class Run:
    def __init__(
        self,
        corpus: Corpus,
        cache: Cache,
        runtime: Runtime,
        workers: Callable[[], Workers],
        progress: Progress,
        patience: float,
        compute: Callable[[Stage], bool] = lambda stage: True,
    ) -> None:
        """Stages for which `compute` is false only count their misses."""
        self.corpus, self.cache, self.runtime = corpus, cache, runtime
        self.workers, self.progress, self.patience, self.compute = workers, progress, patience, compute
        self.counts: dict[str, Counts] = {}
        self.contents: dict[Path, str] = {}
        self.fresh: set[str] = set()  # keys computed in this run
        self.askers: dict[tuple[str, str], list[Unit]] = {}  # by stage and key: equal units are computed once
        self.totals: Counter[str] = Counter()
        self.unfinished: Counter[str] = Counter()
        self.for_workers: deque[Job] = deque()
        self.for_here: deque[Job] = deque()
        self.running: dict[Future[Any], Job] = {}

    def all(self, stages: Sequence[Stage]) -> dict[str, Counts]:
        named = {stage.name: stage for stage in stages}
        order = TopologicalSorter(
            {name: [r for r in one.waits_for(self.corpus) if r in named] for name, one in named.items()}
        )
        order.prepare()
        begun: list[str] = []
        while order.is_active():
            for name in order.get_ready():
                self.plan(named[name])
                begun.append(name)
            if finished := [name for name in begun if not self.unfinished[name]]:
                for name in finished:
                    named[name].conclude(self.corpus)
                    begun.remove(name)
                    order.done(name)
            else:
                self.step()
        return {name: self.counts[name] for name in named}

    def content(self, file: Path) -> str:
        if file not in self.contents:
            self.contents[file] = self.cache.content(file)
        return self.contents[file]

    def plan(self, stage: Stage) -> None:
        counts = self.counts[stage.name] = Counts()
        misses, prefix = [], None
        for unit in stage.units(self.corpus):
            prefix = prefix or digest(stage.name, stage.version, stage.settings())
            try:
                unit.key = digest(prefix, [self.content(file) for file in unit.files], unit.content)
            except FileError as error:
                self.corpus.fail(error)
                stage.reject(unit, error.reason)
                continue
            if entry := self.cache.get(stage.name, unit.key):
                stage.accept(unit, entry)
                counts.computed += unit.size * (unit.key in self.fresh)
                counts.cached += unit.size * (unit.key not in self.fresh)
            elif not self.compute(stage):
                counts.computed += unit.size
            else:
                askers = self.askers.setdefault((stage.name, unit.key), [])
                misses += [] if askers else [unit]
                askers.append(unit)
                self.totals[stage.name] += unit.size
        if misses:
            self.unfinished[stage.name] = self.totals[stage.name]
            self.progress(stage.name, 0, self.totals[stage.name])
            remote = not stage.stays_local and (stage.decodes or self.workers().computes)
            (self.for_workers if remote else self.for_here).extend(
                Job(stage, units) for units in batches(stage, misses)
            )

    def feed(self) -> None:
        cost = sum(job.cost for job in self.running.values())
        while self.for_workers:
            workers = self.workers()
            if len(self.running) >= 2 * workers.count and cost >= SECONDS_IN_FLIGHT * workers.count:
                return
            job = self.for_workers.popleft()
            file = next(iter(job.units[0].files), None)
            payloads = [unit.payload for unit in job.units]
            self.running[workers.submit(job.stage, payloads, file, self.patience * (1 + job.cost / 30))] = job
            cost += job.cost

    def step(self) -> None:
        """Finish one batch: one that a worker has ready, else one that needs no worker, else wait."""
        self.feed()
        done, waiting = wait(self.running, 0 if self.for_here else None, FIRST_COMPLETED)
        future = next((future for future in self.running if future in done), None)
        job = self.running.pop(future) if future else self.for_here.popleft()
        stage = job.stage
        self.feed()
        try:
            result, seconds = future.result() if future else (stage.prepare([unit.payload for unit in job.units]), 0)
            self.require_unchanged(job.units[0].files)
        except FileError as error:
            self.reject(job, error)
        else:
            began = time.perf_counter()
            if not (future and self.workers().computes):
                self.runtime.threads = max(1, self.runtime.cores - len(waiting))
                result = stage.compute(result, self.runtime)
                self.runtime.threads = self.runtime.cores
            self.counts[stage.name].seconds += seconds + time.perf_counter() - began
            self.store(job, result)
        self.progress(stage.name, self.totals[stage.name] - self.unfinished[stage.name], self.totals[stage.name])

    def require_unchanged(self, files: Sequence[Path]) -> None:
        for file in files:
            if self.cache.content(file) != self.contents[file]:
                raise FileError(file, "changed while it was being read; run again once it is complete")

    def answered(self, stage: Stage, unit: Unit) -> list[Unit]:
        """The units that were waiting for this one's result."""
        askers = self.askers.pop((stage.name, unit.key))
        self.unfinished[stage.name] -= sum(asker.size for asker in askers)
        return askers

    def reject(self, job: Job, error: FileError) -> None:
        self.corpus.fail(error)
        for asker in (asker for unit in job.units for asker in self.answered(job.stage, unit)):
            if job.units[0].files[0] == Path(error.file):  # a copy of a bad file is bad too
                self.corpus.fail(FileError(asker.files[0], error.reason))
            job.stage.reject(asker, error.reason)

    def store(self, job: Job, entries: Sequence[Entry]) -> None:
        for unit, entry in zip(job.units, entries, strict=True):
            self.cache.put(job.stage.name, unit.key, entry)
            self.fresh.add(unit.key)
            for asker in self.answered(job.stage, unit):
                job.stage.accept(asker, entry)
                self.counts[job.stage.name].computed += asker.size
